"""A PostgreSQL server on loopback, in a temporary folder."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

PASSWORD = "hunter2"


def find_binaries():
    debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    initdb = shutil.which("initdb", path=os.pathsep.join([*debian, os.environ.get("PATH", "")]))
    return Path(initdb).parent if initdb else None


@contextmanager
def running_server(binaries):
    """Yields its URL."""
    user = "nobody" if os.name == "posix" and os.geteuid() == 0 else None  # It refuses root.
    with TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [binaries / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(folder, user)
        password = Path(folder, "password")
        password.write_text(PASSWORD)
        password.chmod(0o644)
        run("initdb", "--no-sync", "--no-locale", "-EUTF8", "-Uann", "-Amd5", "--pwfile=password")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        with Path(folder, "data", "postgresql.conf").open("a") as settings:
            settings.write(f"port = {port}\nlisten_addresses = '127.0.0.1'\n")
            settings.write("unix_socket_directories = ''\nfsync = off\n")
        run("pg_ctl", "start", "--wait", "--log=log")
        try:
            yield f"postgresql://ann:{PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--wait", "--mode=immediate")
