"""Opening the server's socket, and running the web server on it."""

import logging
import socket
from functools import partial
from typing import Any

import dmxlite
from dmxlite.limits import MOST_CONNECTIONS
from dmxlite.runtime.files import failing_to
from dmxlite.runtime.imports import needing
from dmxlite.server.loading import load_libraries
from dmxlite.server.settings import ServerSettings, in_url

with needing("server", "dmxlite serve"):
    import uvicorn

    from dmxlite.server.connections import KEEP_ALIVE_SECONDS, TimedConnection
    from dmxlite.server.memory import configure_process_memory
    from dmxlite.server.web import Application

_SECONDS_TO_FINISH = 30


class Listener:
    """A web server and its socket.

    The socket is bound at once, so that a port of 0 is known and a taken one is a plain error.
    """

    def __init__(self, app: Application, settings: ServerSettings) -> None:
        protocol: Any = partial(TimedConnection, settings.max_seconds)
        config = uvicorn.Config(
            app,
            http=protocol,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            limit_concurrency=MOST_CONNECTIONS,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
            ssl_certfile=settings.tls_cert,
            ssl_keyfile=settings.tls_key,
        )
        try:
            config.load()
        except OSError as error:
            raise dmxlite.OperationalError(
                f"cannot load the TLS certificate and key: {error.strerror}",
                hint="each must be a PEM file, and the key must be the certificate's",
            ) from None
        self._server = uvicorn.Server(config)
        app.is_stopping = lambda: self._server.should_exit
        self._log = app.log
        self._socket = _bound(settings.host, settings.port)
        scheme, port = "https" if settings.tls_cert else "http", self._socket.getsockname()[1]
        self.origin = f"{scheme}://{in_url(settings.host)}:{port}"
        self.url = f"{self.origin}/xmla"

    def run(self) -> None:
        """Serve until `stop` is called, or until a signal comes if this is the main thread."""
        with self._socket, self._log.writing():
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True


def serve(connection: dmxlite.Connection, settings: ServerSettings) -> None:
    """Answer XMLA and JSON from this connection until the process is told to stop."""
    set_system_limit = configure_process_memory()
    load_libraries()
    listener = Listener(Application(connection, settings, set_system_limit), settings)
    mode = "writes allowed" if settings.allow_writes else "read-only"
    logging.getLogger("dmxlite").info(
        "serving XMLA at %s and JSON at %s/v1/ (%s)", listener.url, listener.origin, mode
    )
    listener.run()


def _bound(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with failing_to(f"listen on {in_url(host)}:{port}"):
        bound = socket.create_server((host, port), family=family)
    # Connections inherit it. Without it, each reply waits 40 ms between its headers and its body.
    bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return bound
