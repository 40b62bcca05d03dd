"""The server's first requests, which may come together, import no heavy library."""

import subprocess
import sys
from pathlib import Path

PROGRAM = """
import sys
import dmxlite
from dmxlite.server.loading import load_libraries

load_libraries()
db, before = dmxlite.connect(), set(sys.modules)
for result in db.executescript(dmxlite.read_script(sys.argv[1]), path=sys.argv[1]):
    result.fetchall()
print(*set(sys.modules) - before)
"""


def test_training_and_predicting_import_no_more_of_the_heavy_libraries():
    sample = Path(__file__).parents[2] / "samples" / "targeted_mailing.dmx"
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, sample], capture_output=True, text=True, check=True
    )
    late = done.stdout.split()
    assert "dmxlite.algorithms.trees.train" in late
    assert [name for name in late if name.startswith(("numpy", "numba", "pandas", "scipy"))] == []
