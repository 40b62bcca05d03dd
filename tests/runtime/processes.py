"""A real Dask scheduler and its workers, each a process that listens only on loopback."""

import os
import subprocess
import sys
import time

import distributed
import psutil

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the cluster did not get there"
        time.sleep(0.02)


class Processes:
    def __init__(self, folder):
        self._folder = folder
        self._started = []

    def __enter__(self):
        file = self._folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", file)
        try:
            until(lambda: file.exists() and file.read_text().endswith("}"))
            self.client = distributed.Client(scheduler_file=str(file), set_as_default=False)
        except BaseException:
            self.scheduler.kill()
            raise
        self.address = self.client.scheduler.address
        return self

    def __exit__(self, *_):
        self.client.close()
        for process in reversed(self._started):
            process.kill()
            process.wait()

    @property
    def workers(self):
        return list(self.client.nthreads())

    def fill(self, count, **environment):
        options = ["--nthreads", "1", "--no-nanny", "--local-directory", self._folder]
        for _ in range(count - len(self.workers)):
            self._start("worker", self.address, *options, **environment)
        until(lambda: len(self.workers) >= count)

    def kill(self, worker):
        pid = self.client.run(os.getpid, workers=[worker])[worker]
        process = psutil.Process(pid)  # On Windows, what was started may be only its launcher.
        process.kill()
        process.wait()

    def tasks_run(self):
        """By each worker, since it started."""
        return self.client.run(lambda dask_worker: dask_worker.state.executed_count)

    def is_idle(self):
        """No worker runs a task, or holds any data."""
        return not any(self.client.run(lambda dask_worker: len(dask_worker.state.tasks)).values())

    def _start(self, role, *options, **environment):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *LOOPBACK, *options]
        with (self._folder / f"{role}-{len(self._started)}.log").open("w") as log:
            process = subprocess.Popen(
                command, stdout=log, stderr=log, env=os.environ | environment, cwd=self._folder
            )
        self._started.append(process)
        return process
