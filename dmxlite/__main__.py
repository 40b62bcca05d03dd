"""Runs the command line for `python -m dmxlite`."""

from dmxlite.cli import main

raise SystemExit(main())
