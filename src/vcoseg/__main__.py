"""`python -m vcoseg`, for when the `vcoseg` script is not on PATH."""

from vcoseg.cli import main

if __name__ == "__main__":
    main()
