"""The settings as options of `dmxlite serve`."""

import os
from argparse import ArgumentParser, Namespace
from dataclasses import fields

from dmxlite.server.settings import PASSWORD_VARIABLE, ServerSettings

DESCRIPTION = f"""\
Answer JSON and XMLA over HTTP from a catalog, on this machine and read-only unless told otherwise.
To be reached from others it needs TLS, and a password in {PASSWORD_VARIABLE}."""


def add_options(parser: ArgumentParser) -> None:
    """Add an option for each of the server's settings but the password."""

    def valued(flag: str, metavar: str, kind: type[str | int | float], doc: str) -> None:
        default = getattr(ServerSettings, flag.removeprefix("--").replace("-", "_"))
        parser.add_argument(
            flag,
            type=kind,
            default=default,
            metavar=metavar,
            help=doc if default is None else f"{doc} (default: {default})",
        )

    valued("--host", "ADDRESS", str, "where to listen")
    valued("--port", "N", int, "0 takes any free one")
    parser.add_argument("--allow-writes", action="store_true", help="let clients change models")
    parser.add_argument(
        "--allow-host",
        dest="allow_hosts",
        action="append",
        default=[],
        metavar="NAME",
        help="a name by which clients reach the server (repeatable)",
    )
    valued("--tls-cert", "FILE", str, "the certificate chain, as PEM")
    valued("--tls-key", "FILE", str, "its private key, unless the same file holds it")
    parser.add_argument(
        "--behind-tls-proxy", action="store_true", help="state that a proxy provides TLS"
    )
    valued("--max-request-mb", "N", float, "the largest request")
    valued("--max-result-mb", "N", float, "the largest result")
    valued("--max-work-mb", "N", float, "the memory for all requests under way")
    valued("--max-seconds", "N", float, "the longest that a request may work")
    valued("--max-sessions", "N", int, "the most open sessions")
    valued("--max-session-mb", "N", float, "the room for one session's objects")
    valued("--max-all-sessions-mb", "N", float, "the room for all sessions' objects")
    valued("--idle-seconds", "N", float, "how long an unused session is kept")


def settings_of(call: Namespace) -> ServerSettings:
    """Return the settings from parsed options, with the password from the environment."""
    given = {
        each.name: getattr(call, each.name) for each in fields(ServerSettings) if each.name in call
    }
    return ServerSettings(**given, password=os.environ.get(PASSWORD_VARIABLE))
