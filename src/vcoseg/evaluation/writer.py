"""An evaluation's files: `scores.json`, `scores.csv` and the plot `eta.svg`."""

import dataclasses
import json
from pathlib import Path

from vcoseg.evaluation.scoring import Evaluation
from vcoseg.io.tables import write_table
from vcoseg.report.templating import write_template
from vcoseg.results.output_directory import lock_output_directory

_EVALUATION_DIRECTORY = "evaluation"


def save_evaluation(evaluation: Evaluation, result_directory: Path) -> Path:
    with (
        lock_output_directory(result_directory) as output,
        output.stage_files(replace=[_EVALUATION_DIRECTORY]) as staged,
    ):
        (directory := staged / _EVALUATION_DIRECTORY).mkdir()
        text = json.dumps(dataclasses.asdict(evaluation), indent=1) + "\n"
        (directory / "scores.json").write_text(text, encoding="ascii")
        rows = ((name, *vars(scores).values()) for name, scores in evaluation.videos.items())
        write_table(directory / "scores.csv", ["video", *vars(evaluation.overall)], rows)
        if evaluation.eta_curve:
            write_template(directory / "eta.svg", "eta.svg", curve=evaluation.eta_curve)
    return result_directory / _EVALUATION_DIRECTORY
