"""The commands and their arguments."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from vcoseg.api.config import Device, Task
from vcoseg.cli.options import BatchFlags, DemoFlags, RunFlags, flags_to_options
from vcoseg.cli.review import apply_review
from vcoseg.export import FORMATS
from vcoseg.export.options import ExportOptions
from vcoseg.version import __version__

app = App(
    name="vcoseg",
    help="Find what videos have in common: its masks, boxes and time spans, with no clicks, labels or training.",
    version=__version__,
    default_parameter=Parameter(negative_iterable=()),
)


@app.command(name="object", sort_key=0)
def find_object(videos: list[str], /, *, flags: RunFlags) -> None:
    """Segment the object that the videos share or, in one video, its main moving object; or what `--find` names.

    Args:
        videos: Video files, frame directories, directories of videos, or glob patterns.
    """
    from vcoseg.api.cosegment import common_object
    from vcoseg.cli.output import print_summary

    print_summary(common_object(videos, **flags_to_options(flags, "object")))


@app.command(name="action", sort_key=1)
def find_action(videos: list[str], /, *, flags: RunFlags) -> None:
    """Segment the action that two or more videos share: who does it, where and when; or what `--find` names.

    Args:
        videos: Video files, frame directories, directories of videos, or glob patterns.
    """
    from vcoseg.api.cosegment import common_action
    from vcoseg.cli.output import print_summary

    print_summary(common_action(videos, **flags_to_options(flags, "action")))


@app.command(name="discover", sort_key=2)
def discover_classes(task: Task, videos: list[str], /, *, flags: RunFlags) -> None:
    """Sort an unlabeled collection into named classes, or add videos to one that is sorted.

    Args:
        task: What to sort by.
        videos: Video files, frame directories, directories of videos, or glob patterns.
    """
    from vcoseg.api.cosegment import discover
    from vcoseg.cli.output import print_summary

    print_summary(discover(task, videos, **flags_to_options(flags, task)))


@app.command(name="search", sort_key=3)
def search_result(
    out: Path,
    text: str | None = None,
    /,
    *,
    example: Path | None = None,
    limit: int = 20,
    as_json: Annotated[bool, Parameter(name="--json", negative=(), show_default=False)] = False,
    models: Path | None = None,
    device: Device = "cpu",
) -> None:
    """Rank the tracks of a finished result or batch by a text or an example. The videos are not needed.

    Args:
        out: The directory of the result or batch.
        text: What to search for, such as "a fox at night".
        example: A photograph or clip to search for, instead of a text.
        limit: The number of tracks to print.
        as_json: Print a JSON array instead of a table.
        models: Read the models from this directory instead of downloading them.
        device: Where the models run.
    """
    from vcoseg.api.search import search_tracks
    from vcoseg.cli.output import print_hits

    print_hits(search_tracks(out, text, example=example, limit=limit, models=models, device=device), as_json=as_json)


@app.command(name="batch", sort_key=4)
def run_batch(task: Task, root: Path, /, *, flags: BatchFlags) -> int:
    """Segment each label of a labeled collection, and rank the clips by how likely their label is wrong.

    Args:
        task: What the clips of a label share.
        root: A directory with a subdirectory of clips per label, or a CSV file of path, label and optionally split.
    """
    from vcoseg.api.batch import batch
    from vcoseg.cli.output import print_batch

    print_batch(batch_result := batch(task, root, **flags_to_options(flags, task)))
    return 1 if batch_result.failures else 0


app.command(apply_review, name="review", sort_key=5)


@app.command(name="export", sort_key=6)
def export_result(
    out: Annotated[Path, Parameter(help="The directory of the result or batch.")],
    formats: Annotated[list[str], Parameter(help=f"One or more of: {', '.join(FORMATS)}.")],
    /,
    *,
    options: Annotated[ExportOptions | None, Parameter(name="*")] = None,
) -> None:
    """Export a finished result or batch in other tools' formats."""
    from vcoseg.api.batch_result import load_batch
    from vcoseg.api.result import load
    from vcoseg.cli.output import print_line
    from vcoseg.results.output_directory import BATCH_MANIFEST_FILENAME

    result = load_batch(out) if (out / BATCH_MANIFEST_FILENAME).exists() else load(out)
    for directory in result.export(formats, **vars(options or ExportOptions())):
        print_line(f"Wrote {directory}")


@app.command(name="evaluate", sort_key=7)
def evaluate_result(out: Path, /, *, truth: Path) -> None:
    """Compute a finished result's metrics against ground truth.

    Args:
        out: The result's directory. The metrics are also written into it.
        truth: A directory with, under each video's name, a directory of DAVIS masks or a MOTChallenge file of boxes.
    """
    from vcoseg.cli.output import print_evaluation, print_line
    from vcoseg.evaluation.scoring import evaluate
    from vcoseg.evaluation.writer import save_evaluation

    print_evaluation(evaluation := evaluate(out, truth))
    print_line(f"Wrote {save_evaluation(evaluation, out.absolute())}")


@app.command(name="demo", sort_key=8)
def show_demo(*, flags: DemoFlags = DemoFlags()) -> None:  # noqa: B008
    """Render a few short clips, and find the object that some share and the action that others do."""
    from vcoseg.cli.output import print_line, print_summary
    from vcoseg.demo.run import run_demo

    results, image_path = run_demo(flags.out, overwrite=flags.overwrite, models=flags.models, workers=flags.workers)
    for result in results:
        print_summary(result)
    print_line(f"Look at {image_path}")


@app.command(name="info", sort_key=9)
def print_info() -> None:
    """Show library versions, the default worker count and device, and the status of the models."""
    import platform
    from importlib.metadata import version

    from vcoseg.cli.output import print_line
    from vcoseg.execution.thread_pool import get_default_worker_count
    from vcoseg.models.status import describe_models

    print_line(f"vcoseg {__version__} on Python {platform.python_version()}, {platform.platform()}")
    for package in ("av", "numpy", "onnxruntime", "torch", "transformers"):
        print_line(f"{package} {version(package)}")
    print_line(f"Workers by default: {get_default_worker_count()}")
    for line in describe_models():
        print_line(line)
