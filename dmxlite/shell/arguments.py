"""The command line's grammar and help. It imports nothing heavy, so that --help is instant."""

import re
import sys
from argparse import REMAINDER, ArgumentParser, ArgumentTypeError, Namespace
from argparse import RawDescriptionHelpFormatter as Formatter
from collections.abc import Sequence
from decimal import Decimal
from glob import glob
from typing import NamedTuple

import dmxlite

FORMAT_NAMES = ("table", "csv", "json", "jsonl", "markdown")

_PLAIN_NUMBER = re.compile(r"(?!-0$)-?((0|[1-9][0-9]*)|(0|[1-9][0-9]*)?(?P<point>\.)[0-9]*[1-9])")
_SCRIPTS = "[-c DMX | FILE | -] ..."
_DESCRIPTION = """\
An interpreter for DMX, the data mining language of SQL Server Analysis Services.

commands:
  (none)   open the shell, or run standard input if it is not a terminal
  run      run scripts, in order, on one catalog
  check    report every syntax error in scripts, and run nothing
  convert  print an SSAS project as DMX
  prepare  compile everything now, so that no first run waits
  serve    answer JSON and XMLA over HTTP"""
_EPILOG = """\
examples:
  dmxlite run samples/targeted_mailing.dmx
  dmxlite run train.dmx -c "SELECT * FROM Buyers.CONTENT" --format json
  dmxlite run score.dmx --source Shop=exports --param age=35 --format csv

Rows go to standard output, and all else to standard error.
Exit status: 0 success, 1 a statement failed, 2 a wrong call."""


class Inline(NamedTuple):
    """Statements given with -c."""

    text: str


def parse_arguments(words: Sequence[str]) -> Namespace:
    """Parse the command line, and exit with status 2 if it is wrong.

    The result's `scripts` holds file names and `Inline` texts, in the order given.
    """
    call = Namespace(scripts=[])
    parser = _main_parser()
    parser.parse_args(words, call)
    call.command = call.rest.pop(0) if call.rest else None
    if call.command == "run":
        _parse_scripts(_run_parser(), call)
    elif call.command == "check":
        _parse_scripts(_check_parser(), call)
    elif call.command == "convert":
        _convert_parser().parse_args(call.rest, call)
    elif call.command == "prepare":
        description = "Compile every kernel and keep it, as when building a container's image."
        _parser("dmxlite prepare", "", description, None).parse_args(call.rest, call)
    elif call.command == "serve":
        _parse_serve(call)
    elif call.command == "help":
        parser.parse_args(["--help"])
    elif call.command is not None:
        parser.error(
            f"unknown command {call.command!r}; to run a script, use: dmxlite run FILE; "
            "to open a file of data, use: dmxlite --source NAME=FILE"
        )
    return call


def parameter_value(text: str) -> int | float | str:
    """Read a parameter as a number if that loses nothing, so that 007 and 1.10 stay text."""
    match = _PLAIN_NUMBER.fullmatch(text)
    if match and match["point"]:
        return float(text) if Decimal(repr(float(text))) == Decimal(text) else text
    return int(Decimal(text)) if match and -(2**63) <= Decimal(text) < 2**63 else text


def _parse_scripts(parser: ArgumentParser, call: Namespace) -> None:
    """Take one file at a time: argparse alone would lose the order of files and -c."""
    _add_inline(parser)
    parser.add_argument(
        "rest", nargs=REMAINDER, metavar="FILE", help="a script; - is standard input"
    )
    while call.rest:
        parser.parse_args(call.rest, call)
        if call.rest[:1] == ["--"]:
            call.scripts += call.rest[1:]
            break
        if call.rest:
            call.scripts += _matching_files(call.rest.pop(0))
    if not call.scripts:
        parser.error("give a file, -c DMX, or - for standard input")


def _matching_files(word: str) -> list[str]:
    """Expand `*` and `?`, which Windows' shells leave to the program."""
    if sys.platform != "win32" or not re.search("[*?]", word):
        return [word]
    return sorted(glob(word.replace("[", "[[]")), key=str.lower) or [word]  # noqa: PTH207


def _parse_serve(call: Namespace) -> None:
    from dmxlite.server.options import DESCRIPTION, add_options

    parser = _parser("dmxlite serve", "--catalog FOLDER [options]", DESCRIPTION, None)
    parser.add_argument("--catalog", metavar="FOLDER", help="the catalog to serve")
    _add_pairs(parser, "--source", "NAME=LOCATION", "a data source that clients may read")
    _add_strict(parser)
    add_options(parser)
    parser.parse_args(call.rest, call)
    if call.catalog is None:
        parser.error("give the catalog to serve: --catalog FOLDER")


def _add_inline(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-c",
        dest="scripts",
        action="append",
        type=Inline,
        metavar="DMX",
        help="statements to take as a script (repeatable)",
    )


def _main_parser() -> ArgumentParser:
    parser = _parser("dmxlite", "[options] [COMMAND ...]", _DESCRIPTION, _EPILOG)
    parser.add_argument("--version", action="version", version=f"dmxlite {dmxlite.__version__}")
    _add_inline(parser)
    parser.add_argument(
        "rest", nargs=REMAINDER, metavar="COMMAND", help="see dmxlite COMMAND --help"
    )
    return _with_session_options(parser)


def _run_parser() -> ArgumentParser:
    description = "Run scripts, in order, on one catalog. The first failed statement ends the run."
    return _with_session_options(
        _parser("dmxlite run", f"[options] {_SCRIPTS}", description, _EPILOG)
    )


def _check_parser() -> ArgumentParser:
    description = "Report every syntax error in scripts, and run nothing."
    return _parser("dmxlite check", _SCRIPTS, description, None)


def _convert_parser() -> ArgumentParser:
    description = "Print an SSAS project as DMX, and list on standard error what is left out."
    parser = _parser("dmxlite convert", "[--source NAME=LOCATION] PROJECT", description, None)
    parser.add_argument(
        "project", metavar="PROJECT", help="a folder, or a .dwproj, .dmm, .xmla or .asdatabase file"
    )
    _add_pairs(
        parser, "--source", "NAME=LOCATION", "the location to write for one of its data sources"
    )
    return parser


def _parser(name: str, usage: str, description: str, epilog: str | None) -> ArgumentParser:
    return ArgumentParser(
        name, f"{name} {usage}", description, epilog, formatter_class=Formatter, allow_abbrev=False
    )


def _with_session_options(parser: ArgumentParser) -> ArgumentParser:
    _add_pairs(parser, "--source", "NAME=LOCATION", "a data source; wins over a script's own")
    _add_pairs(parser, "--param", "NAME=VALUE", "the value of @NAME")
    parser.add_argument(
        "--format",
        choices=FORMAT_NAMES,
        default="table",
        metavar="FORMAT",
        help=f"{', '.join(FORMAT_NAMES)} (default: table)",
    )
    parser.add_argument(
        "--raw", action="store_true", help="in csv, put no apostrophe before text like =1+1"
    )
    parser.add_argument(
        "--catalog", metavar="FOLDER", help="keep models in a folder, which is made if need be"
    )
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="train and predict on a Dask cluster"
    )
    _add_strict(parser)
    return parser


def _add_strict(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--strict", action="store_true", help="fail a statement that would lose data"
    )


def _add_pairs(parser: ArgumentParser, option: str, metavar: str, meaning: str) -> None:
    parser.add_argument(
        option,
        action="append",
        default=[],
        type=_pair,
        metavar=metavar,
        help=f"{meaning} (repeatable)",
    )


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals) or "://" in name:
        # The text is not repeated, because a URL can hold a password.
        raise ArgumentTypeError("put a name and = before the value")
    return name, value
