"""Doing what a page says, in the current folder."""

import io
import re
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, redirect_stdout
from pathlib import Path

import pytest

import dmxlite
from tests.runtime.processes import until

# These run until they are stopped, and print this once they are ready.
SERVERS = {
    ("dmxlite", "serve"): "serving XMLA",
    ("dask", "scheduler"): "Scheduler at",
    ("dask", "worker"): "Registered to",
}
XMLA_PORT, DASK_PORT = "8765", "8786"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


class Reader(ExitStack):
    """Each method runs an example and gives what it printed."""

    def __init__(self):
        super().__init__()
        self._db = self.enter_context(dmxlite.connect())
        self._variables = {}
        self._ports = {port: free_port() for port in (XMLA_PORT, DASK_PORT)}

    def on_own_ports(self, text):
        return re.sub(r"(?<=[: ])\d+\b", lambda found: self._ports.get(found[0], found[0]), text)

    def sql(self, text, path=None):
        tables = []
        for result in self._db.iterscript(text, path=path):
            if result.description:
                tables.append(f"{result}\n")
                assert result.fetchall(), "an example's query gives rows"
        return "\n".join(tables)

    def python(self, text):
        with redirect_stdout(io.StringIO()) as printed:
            exec(self.on_own_ports(text), self._variables)
        return printed.getvalue()

    def command(self, line):
        line = line.removeprefix("uv run ").replace(" serve ", f" serve --port {XMLA_PORT} ")
        words = shlex.split(self.on_own_ports(line), comments=True)
        if words[0] == "curl":
            if not shutil.which("curl"):
                pytest.skip("the rest of the page needs curl, which is not installed")
            return self._output_of(words)
        assert words[0] in ("dmxlite", "dask"), f"cannot run, and is not exempt: {line}"
        if ready := SERVERS.get(tuple(words[:2])):
            return self._start(words, ready)
        if words[-2:-1] == [">"]:
            Path(words[-1]).write_text(self._finish(words[:-2]), "utf-8")
            return ""
        return self._finish(words)

    def _finish(self, words):
        expanded = [each for word in words for each in _matching_files(word) or [word]]
        return self._output_of([sys.executable, "-m", *expanded])

    def _output_of(self, command):
        done = subprocess.run(
            command,
            input="",
            capture_output=True,
            encoding="utf-8",
            timeout=120,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def _start(self, words, ready):
        log = Path("-".join(words[:2]) + ".log")
        with log.open("w") as file:
            server = subprocess.Popen([sys.executable, "-m", *words], stdout=file, stderr=file)
        self.enter_context(server)
        self.callback(server.terminate)
        until(lambda: ready in log.read_text() or server.poll() is not None, seconds=60)
        assert server.poll() is None, log.read_text()
        return log.read_text()


def _matching_files(word):
    """What the shell makes of a pattern. Windows' shells pass it on."""
    return sorted(Path().glob(word)) if "/*." in word and sys.platform != "win32" else []
