"""The command `review`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter


def apply_review(
    out: Path, review_file: Path | None = None, /, *, restore: Annotated[bool, Parameter(negative=())] = False
) -> None:
    """Apply the corrections that a report saved, and update the report and every export.

    Args:
        out: The directory of the result or batch.
        review_file: The file that the report's "Save review" button wrote.
        restore: Remove all earlier corrections, which restores the prediction.
    """
    from vcoseg.api.review import update_corrections
    from vcoseg.cli.output import print_line
    from vcoseg.report.messages import format_count

    outcome = update_corrections(out, review_file, restore=restore)
    if outcome.backup_path:
        print_line(f"Moved the earlier corrections to {outcome.backup_path}")
    if review_file is None:
        print_line("Restored the prediction." if outcome.backup_path else "There were no corrections to remove.")
    else:
        print_line(f"Applied {format_count(outcome.correction_count, 'correction')}.")
    for path in outcome.updated_paths:
        print_line(f"Updated {path}")
