"""Numba's cache stays fresh, and nothing needs it or the parser's to be writable."""

import ast
import errno
import shutil
import sys
from enum import Enum
from importlib import import_module, invalidate_caches
from pathlib import Path
from unittest.mock import Mock

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

from dmxlite.syntax.tables import GRAMMAR
from tests.kernel_signatures import PACKAGE, WITH_KERNELS
from tests.shell import command


def names_in(*nodes):
    return {each.id for node in nodes for each in ast.walk(node) if isinstance(each, ast.Name)}


def borrowed(source):
    """The names from dmxlite's other files that kernels use, at once or by way of other names."""
    imported, used, made_of = set(), set(), {}
    for node in ast.parse(source).body:
        if isinstance(node, ast.ImportFrom) and node.module.startswith("dmxlite"):
            imported |= {each.asname or each.name for each in node.names}
        elif isinstance(node, ast.Assign):
            made_of |= dict.fromkeys(names_in(*node.targets), names_in(node.value))
        elif isinstance(node, ast.AnnAssign):
            made_of[node.target.id] = names_in(node.value)
        elif isinstance(node, ast.FunctionDef):
            made_of[node.name] = names_in(*node.body, *node.args.defaults)
            if any(name.endswith("kernel") for name in names_in(*node.decorator_list)):
                used.add(node.name)
    while reached := used & made_of.keys():
        used = used.union(*map(made_of.pop, reached))
    return used & imported


def cannot_go_stale(value):
    """An enum's numbers are fixed by DMX. A record's field types are part of the cache's key."""
    if not isinstance(value, type):
        return False
    kinds = list(map(str, value.__annotations__.values()))
    return issubclass(value, Enum) or (issubclass(value, tuple) and len(set(kinds)) == len(kinds))


def test_a_borrowed_callee_or_constant_is_seen():
    source = """
from dmxlite.other import LANES, LIMIT, STEP, Floats, callee, unused
_TWICE = 2 * LIMIT
_MORE = _TWICE + 1
@lean_kernel
def loop(values: Floats, step=STEP): return callee(_MORE) + _add()
def _addition(): return LANES
_add = intrinsic(_addition)
def wrapper(): return unused
"""
    assert borrowed(source) == {"LANES", "LIMIT", "STEP", "callee"}


@pytest.mark.parametrize("name", WITH_KERNELS)
def test_a_kernel_borrows_nothing_that_could_change_behind_its_cache(name):
    module = import_module(name)
    names = borrowed(Path(module.__file__).read_text("utf-8"))
    assert [each for each in names if not cannot_go_stale(getattr(module, each))] == []


@pytest.mark.skipif(sys.platform != "linux", reason="the cache folders are Linux's")
def test_a_sample_runs_where_neither_the_install_nor_the_home_can_be_written(tmp_path):
    package = tmp_path / "dmxlite"
    ignored = shutil.ignore_patterns("__pycache__", "grammar", "samples")
    for source, copy in (GRAMMAR.parent, package / "grammar"), (PACKAGE, package):
        shutil.copytree(source, copy, ignore=ignored, dirs_exist_ok=True)
    for folder in package.glob("**/"):
        folder.chmod(0o755)  # The copy of a read-only install is read-only too.
    # Root ignores permissions, but cannot make a folder where a file is.
    home = tmp_path / "home"
    for blocker in [home, *(folder / "__pycache__" for folder in package.glob("**/"))]:
        blocker.touch()
    before = sorted(tmp_path.rglob("*"))

    variables = {"HOME": str(home), "XDG_CACHE_HOME": str(home), "NUMBA_CACHE_DIR": ""}
    sample = Path(__file__).parents[2] / "samples" / "clickstream.dmx"
    done = command.dmxlite("run", sample, cwd=tmp_path, PYTHONPATH=str(tmp_path), **variables)
    assert done.returncode == 0, done.stderr
    assert "set NUMBA_CACHE_DIR" in done.stderr
    assert done.stdout
    assert sorted(tmp_path.rglob("*")) == before


SCALING = """
from dmxlite.runtime.kernels import kernel
from parts import {record}
@kernel
def scaled(value): return value * {factor}
@kernel
def first(record): return record[0]
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Writes a release of a module of kernels. Each import of it is like a new process's."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")

    def imported():
        for name in "parts", "scaling":
            sys.modules.pop(name, None)
        return import_module("scaling")

    def write(factor, record="Pair"):
        (tmp_path / "parts.py").write_text(
            f"from typing import NamedTuple\nclass {record}(NamedTuple): a: int; b: float"
        )
        (tmp_path / "scaling.py").write_text(SCALING.format(factor=factor, record=record))
        invalidate_caches()
        return imported

    return write


def test_a_later_process_finds_the_kernel_compiled(install):
    start = install(2)
    assert start().scaled(3) == (later := start().scaled)(3) == 6
    assert later.stats.cache_hits


def test_ctrl_c_while_a_kernel_is_saved_does_not_bring_back_the_last_release(install, monkeypatch):
    assert install(2)().scaled(3) == 6
    start = install(10)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(IndexDataCacheFile, "_save_data", Mock(side_effect=KeyboardInterrupt))
        start().scaled(3)
    assert start().scaled(3) == 30


def test_two_processes_that_save_at_once_do_not_swap_their_code(install, monkeypatch):
    # The other has given up waiting for this one's claim.
    monkeypatch.setattr("dmxlite.runtime.kernels._MOST_SECONDS_WAITED", 0)
    start, save_index = install(2), IndexDataCacheFile._save_index

    def overtaken(*_):
        """Both read an empty index. The other's replaces this one's, whose code comes last."""
        monkeypatch.setattr(IndexDataCacheFile, "_save_index", save_index)
        assert start().scaled(0.25) == 0.5

    monkeypatch.setattr(IndexDataCacheFile, "_save_index", overtaken)
    assert start().scaled(3) == 6
    assert start().scaled(0.25) == 0.5


def test_a_release_may_rename_a_record_that_kernels_take(install):
    old = install(2)()
    assert old.first(old.Pair(1, 2.0)) == 1
    new = install(2, "Couple")()
    assert new.first(new.Couple(3, 4.0)) == 3


@pytest.mark.parametrize("files", ["*.nbi", "*.nbc"])
def test_a_cache_file_that_a_power_cut_emptied_is_made_again(install, tmp_path, files):
    start = install(2)
    start().scaled(3)
    [path] = tmp_path.rglob(files)
    path.write_bytes(b"")
    assert start().scaled(3) == 6
    assert path.read_bytes()


def test_a_kernel_runs_while_windows_refuses_to_open_its_index(install, monkeypatch):
    refused = PermissionError(errno.EACCES, "Permission denied")
    monkeypatch.setattr(IndexDataCacheFile, "_load_index", Mock(side_effect=refused))
    assert install(2)().scaled(3) == 6


def test_a_kernel_runs_when_the_disk_is_too_full_to_keep_it(install, monkeypatch):
    full = OSError(errno.ENOSPC, "No space left on device")
    monkeypatch.setattr(IndexDataCacheFile, "_open_for_write", Mock(side_effect=full))
    assert install(2)().scaled(3) == 6
