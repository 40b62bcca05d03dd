"""Killing a writer at random moments.

`python -m tests.catalog.kills 200` makes a longer run, and `... 200 transactions` one in those.
"""

import multiprocessing
import random
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import dmxlite
from tests.catalog.shop import LOAD, add_model, answer, cases, shop, state


def retrain_for_ever(folder, number, reports):
    db = dmxlite.connect(folder)
    while True:
        db.execute(LOAD, cases(str(number), count=5000))
        reports.send(number)
        number += 1


def transact_for_ever(folder, number, reports):
    """Between its statements, a transaction leaves the catalog in states that none may see."""
    db = dmxlite.connect(folder)
    while True:
        db.execute("BEGIN TRANSACTION")
        db.execute(LOAD, cases("half"))
        db.executescript(f"DROP MINING MODEL N; {add_model('N')}")
        db.execute(LOAD, cases(str(number)))
        db.execute("COMMIT")
        reports.send(number)
        number += 1


def kill_writers(folder, count, write=retrain_for_ever):
    """After each kill the catalog is whole, and holds the last finished change or the next."""
    processes, moments, number = multiprocessing.get_context("spawn"), random.Random(1), 0
    shop(folder)
    for _ in range(count):
        finished, reports = processes.Pipe(duplex=False)
        writer = processes.Process(target=write, args=(folder, number + 1, reports))
        writer.start()
        reports.close()  # So that a writer that fails by itself ends the wait, with an EOFError.
        try:
            finished.recv()  # However long a busy machine takes to compile the kernels.
            started, number = time.monotonic(), finished.recv()
            time.sleep(moments.uniform(0, 1.2) * (time.monotonic() - started))  # Any step of one.
        finally:
            writer.kill()
            writer.join()
        with finished, suppress(EOFError):
            while True:
                number = finished.recv()
        assert state(dmxlite.connect(folder)) in ({str(number)}, {str(number + 1)})
        if write is transact_for_ever:
            assert answer(dmxlite.connect(folder), "M VERSION PREVIOUS") == "half"
        number += 1
    dmxlite.connect(folder).execute("DROP MINING STRUCTURE S")
    assert list((folder / "objects").iterdir()) == []


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        kill_writers(
            Path(scratch), int(sys.argv[1]), transact_for_ever if sys.argv[2:] else retrain_for_ever
        )
    print("nothing was lost")
