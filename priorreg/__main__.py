"""`python -m priorreg` is the `priorreg` command."""

from priorreg.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
