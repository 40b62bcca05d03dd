"""A MariaDB server on loopback, in a temporary folder."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pymysql

PASSWORD = "hunter2"
# So that tests can quote and join text as they do for the others, and count up for ever. It is
# also not strict and not in UTC, as older servers are not.
_SETTINGS = [
    "--sql-mode=ANSI_QUOTES,PIPES_AS_CONCAT",
    "--max-recursive-iterations=4000000000",
    "--default-time-zone=-05:00",
    "--skip-name-resolve",
    "--innodb-flush-log-at-trx-commit=0",
]


def find_binaries():
    """The server, and the program that makes its first files."""
    path = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin"])
    found = [shutil.which(name, path=path) for name in ("mariadbd", "mariadb-install-db")]
    return found if all(found) else None


@contextmanager
def running_server(server, installer):
    """Yields the arguments that log in to it."""
    with TemporaryDirectory() as folder:
        common = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=4M"]
        if os.name == "posix" and os.geteuid() == 0:
            common.append("--user=root")
        subprocess.run([installer, *common], check=True, capture_output=True)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        grant = Path(folder, "grant.sql")
        grant.write_text(f"GRANT ALL ON *.* TO ann@'127.0.0.1' IDENTIFIED BY '{PASSWORD}';\n")
        places = [f"--port={port}", "--bind-address=127.0.0.1", f"--socket={folder}/socket"]
        command = [server, *common, *places, *_SETTINGS, f"--init-file={grant}"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            try:
                login = {"host": "127.0.0.1", "port": port, "user": "ann", "password": PASSWORD}
                _wait_for(process, login)
                yield login
            finally:
                process.kill()


def _wait_for(process, login):
    deadline = time.monotonic() + 60
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(pymysql.OperationalError):
            return pymysql.connect(**login).close()
        time.sleep(0.05)
    raise RuntimeError("MariaDB did not start")
