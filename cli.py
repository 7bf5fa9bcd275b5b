"""Runs the `ngramdb` command from a checkout: `python cli.py --help`."""

from ngramdb.commands.main import main

if __name__ == "__main__":
    main()
