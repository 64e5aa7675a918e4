"""The result of a run, and its output directory. docs/result-format.md defines the files."""
