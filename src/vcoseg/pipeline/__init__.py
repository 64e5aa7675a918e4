"""The steps that every method shares: scan, analyze chunks, match, and segment the selected tracks."""
