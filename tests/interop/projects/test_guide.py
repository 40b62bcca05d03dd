"""The migration guide's commands and client, run as they are written."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from tests.shell.command import COMMAND, dmxlite

ROOT = Path(__file__).resolve().parents[3]
GUIDE = (ROOT / "docs" / "migration.md").read_text("utf-8")


def test_the_guide_leads_from_a_dmm_to_a_clients_prediction(tmp_path):
    shutil.copytree(ROOT / "samples", tmp_path / "samples")
    convert, train, serve = map(shlex.split, re.findall(r"^\$ dmxlite (.*)", GUIDE, re.MULTILINE))
    *words, _, script = convert
    converted = dmxlite(*words, cwd=tmp_path)
    assert (converted.returncode, converted.stderr) == (0, "")
    (tmp_path / script).write_text(converted.stdout, "utf-8")
    assert dmxlite(*train, cwd=tmp_path).returncode == 0

    [client] = re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)
    serving = [*COMMAND, *serve, "--port", "0"]
    with subprocess.Popen(serving, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as server:
        try:
            [url] = re.findall(r"http://\S+/xmla", server.stderr.readline())
            client, addresses = re.subn(r'http://[^"]+', url, client)
            assert addresses == 1
            answer = subprocess.check_output([sys.executable, "-c", client], text=True, timeout=60)
        finally:
            server.terminate()

    customers = pd.read_csv(ROOT / "samples" / "data" / "vTargetMail.csv.gz")
    alike = customers[customers.Age.between(30, 40) & (customers.NumberCarsOwned == 0)]
    bought, chance = answer.split()
    assert bought == "1"
    assert float(chance) == pytest.approx(alike.BikeBuyer.mean(), abs=0.1)
