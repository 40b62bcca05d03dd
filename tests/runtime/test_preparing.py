"""Kernels are compiled ahead of their use, and by several processes at once."""

import inspect
import json
import subprocess
import sys
import time
from importlib import import_module

import numba
import numpy as np
import pytest

from dmxlite.errors import OperationalError
from dmxlite.runtime import preparing
from dmxlite.runtime.kernels import kernel
from dmxlite.runtime.signatures import KernelSignature, listed_signatures, spelt
from tests.kernel_signatures import ROOT
from tests.shell import command

REWRITE = "the list is out of date: see tests/kernel_signatures.py"
SMALL = next(own for own in listed_signatures() if own.kernel.endswith(":_fnv1a"))


def test_each_listed_signature_fits_a_kernel():
    for signature in listed_signatures():
        compiled, types = signature.resolved()
        assert len(inspect.signature(compiled.py_func).parameters) == len(types), REWRITE
        assert [*map(spelt, types)] == signature.arguments


def test_the_list_has_all_that_the_samples_call():
    script = (
        "import json; from tests.kernel_signatures import *\n"
        "print(json.dumps([own for name in SAMPLES.split()[:5] for own in called_by(name)]))"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True)
    called = [(name, arguments) for name, _, arguments in json.loads(done.stdout)]
    listed = [(name, arguments) for name, _, arguments in listed_signatures()]
    assert len(called) > 20
    assert [own for own in called if own not in listed] == [], REWRITE


def test_another_process_compiles_what_it_is_asked_to(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("DMXLITE_THREADS", "2")
    with preparing.compiling_side_by_side():
        preparing.share_package(SMALL.package)
        deadline = time.monotonic() + 120
        while not any(tmp_path.rglob("*_fnv1a*.nbc")) and time.monotonic() < deadline:
            time.sleep(0.05)
    assert any(tmp_path.rglob("*_fnv1a*.nbc"))


def test_a_program_that_embeds_dmxlite_starts_no_process(monkeypatch):
    started = []
    monkeypatch.setattr(preparing, "_start", lambda: started.append(True))
    preparing.share_package(SMALL.package)
    assert not started


@pytest.fixture
def pair(tmp_path, monkeypatch):
    """A module of a kernel and its callee, which the list names."""
    (tmp_path / "pair.py").write_text(
        "from dmxlite.runtime.kernels import kernel\n"
        "@kernel\ndef twice(values): return 2 * values[0]\n"
        "@kernel\ndef outer(values): return twice(values) + 1\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setenv("DMXLITE_THREADS", "1")
    listed = [KernelSignature("pair:outer", True, ["int64 1 C rw"])]
    monkeypatch.setattr(preparing, "listed_signatures", lambda: listed)
    yield import_module("pair")
    del sys.modules["pair"]


def test_a_prepared_kernel_is_not_compiled_again(pair):
    assert preparing.prepare_all(lambda stage, share: None) == 1
    del sys.modules["pair"]
    later = import_module("pair")
    assert later.outer(np.array([20])) == 41
    assert later.outer.stats.cache_hits and not later.outer.stats.cache_misses


def test_a_callee_gets_machine_code_only_if_python_calls_it_too(pair):
    assert pair.outer(np.array([20])) == 41
    assert not pair.twice.signatures
    assert pair.twice(np.array([20])) == 40


def test_a_kernel_that_another_process_has_claimed_is_left_to_it(pair):
    types = preparing.listed_signatures()[0].resolved()[1]
    with pair.outer._claim(0):
        pair.outer.compile_if_unclaimed(types)
        assert not pair.outer.signatures
    pair.outer.compile_if_unclaimed(types)
    assert pair.outer.signatures == [types]


def test_preparing_with_nowhere_to_keep_the_result_is_an_error(pair):
    pair.outer = kernel(eval("lambda values: values"))  # It has no file, and so no cache.
    with pytest.raises(OperationalError, match="no folder"):
        preparing.prepare_all(lambda stage, share: None)


def test_the_command_takes_no_arguments():
    assert command.dmxlite("prepare", "more").returncode == 2
