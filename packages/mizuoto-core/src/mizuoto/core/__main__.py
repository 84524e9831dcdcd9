"""`python -m mizuoto.core` is the `mizuoto` command."""

from mizuoto.core.cli.main import main

if __name__ == "__main__":
    main()
