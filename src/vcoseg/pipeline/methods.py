"""The registry of methods. Each is imported on first use."""

from collections.abc import Callable

from vcoseg.methods.base import Method
from vcoseg.models.loader import Models
from vcoseg.pipeline.job import Job


def _create_tubes(job: Job, get_models: Callable[[], Models]) -> Method:
    from vcoseg.methods.tubes import Tubes

    quality, masks = job.options["quality"], job.options["masks"]
    label = job.label and job.label.encode(errors="replace").decode()  # a directory name may not be UTF-8
    return Tubes.from_preset(
        job.task,
        get_models(),
        job.distinct_hints,
        quality=quality,
        masks=masks,
        find=tuple(job.options["find"]),
        label=label,
        exclude=tuple(job.options.get("exclude", ())),
        discover=job.options.get("discover", False),
    )


def _create_chen2012(job: Job, _: object) -> Method:
    from vcoseg.papers.chen2012.method import Chen2012

    return Chen2012(job.parameters)


def _create_guo2013(job: Job, _: object) -> Method:
    from vcoseg.papers.guo2013.method import Guo2013

    return Guo2013(job.parameters)


_FACTORIES: dict[tuple[str, str], Callable[[Job, Callable[[], Models]], Method]] = {
    ("tubes", "object"): _create_tubes,
    ("tubes", "action"): _create_tubes,
    ("paper", "object"): _create_chen2012,
    ("paper", "action"): _create_guo2013,
}


def create_method(job: Job, get_models: Callable[[], Models]) -> Method:
    """Create the job's method. Only a method that uses models calls `get_models`."""
    return _FACTORIES[job.options["method"], job.task](job, get_models)
