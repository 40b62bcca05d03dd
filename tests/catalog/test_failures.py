"""Kills, full disks, interrupts and other connections lose nothing."""

import errno
import itertools
import multiprocessing
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from dmxlite import OperationalError, connect
from dmxlite.catalog import folder as folders
from tests.catalog.kills import kill_writers
from tests.catalog.shop import LOAD, add_model, answer, cases, contents, shop, state


def around_disk_steps(patch, hook, names=("fsync", "replace", "unlink")):
    """Call `hook` before and after each step that settles something on disk."""

    def wrapped(step):
        def run(*arguments, **options):
            hook()
            step(*arguments, **options)
            hook()

        return run

    for name in names:
        patch.setattr(os, name, wrapped(getattr(os, name)))


def test_kills_at_random_moments_lose_nothing(tmp_path):
    kill_writers(tmp_path, 3)


def test_a_stop_at_any_step_leaves_the_old_state_or_the_new(folder):
    copies = []
    with pytest.MonkeyPatch.context() as patch:
        around_disk_steps(patch, lambda: copies.append(shutil.copytree(folder, f"{len(copies)}")))
        connect(folder).execute(LOAD, cases("new"))
    states = [state(connect(copy)) for copy in copies]
    assert [each for each, _ in itertools.groupby(states)] == [{"yes"}, {"new"}]
    for copy in copies[::5]:
        connect(copy).execute("DROP MINING STRUCTURE S")
        assert list(contents(folder.parent / copy)) == ["catalog.json"]


def test_a_stop_while_a_catalog_is_made_leaves_a_folder_that_opens(tmp_path):
    copies, folder = [], tmp_path / "catalog"
    with pytest.MonkeyPatch.context() as patch:
        around_disk_steps(
            patch, lambda: copies.append(shutil.copytree(folder, tmp_path / f"{len(copies)}"))
        )
        connect(folder)
    assert {answer(shop(copy)) for copy in copies} == {"yes"}


@pytest.mark.parametrize(
    ("failure", "raised"),
    [
        (OSError(errno.ENOSPC, "No space left"), OperationalError),
        (KeyboardInterrupt(), KeyboardInterrupt),
    ],
    ids=["full disk", "interrupt"],
)
def test_a_failure_at_any_write_changes_nothing_and_leaves_nothing(folder, failure, raised):
    before, db, synced = contents(folder), connect(folder), folders.synced
    # Three objects have two files each, and then comes the manifest.
    for failing in range(7):
        opened = itertools.count()

        def open_or_fail(path, opened=opened, failing=failing):
            if next(opened) == failing:
                path.write_bytes(b"half")
                raise failure
            return synced(path)

        with pytest.MonkeyPatch.context() as patch, pytest.raises(raised):
            patch.setattr(folders, "synced", open_or_fail)
            patch.setattr("dmxlite.runtime.files.synced", open_or_fail)
            db.execute(LOAD, cases("new"))
        assert contents(folder) == before
        assert state(db) == {"yes"}


def test_an_interrupt_just_after_the_swap_keeps_the_new_files(folder, monkeypatch):
    db, replace = connect(folder), os.replace

    def interrupted(*paths):
        replace(*paths)
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        db.execute(LOAD, cases("new"))
    assert state(db) == state(connect(folder)) == {"new"}


def test_files_that_windows_holds_open_only_delay_things(folder, monkeypatch):
    replace, unlink, tries = os.replace, os.unlink, itertools.count()

    def refuse(*_):
        raise PermissionError(errno.EACCES, "in use")

    with monkeypatch.context() as patch:
        patch.setattr(
            os, "replace", lambda *paths: (refuse if next(tries) < 3 else replace)(*paths)
        )
        patch.setattr(
            os, "unlink", lambda path: (refuse if "objects" in str(path) else unlink)(path)
        )
        connect(folder).execute(LOAD, cases("new"))
    assert state(connect(folder)) == {"new"}
    # The manifest, 6 old files and 6 new, version 1's 2 definitions, and the mark of untidiness.
    assert len(contents(folder)) == 16
    connect(folder).execute("DROP MINING MODEL N")
    assert len(contents(folder)) == 7


def add_models(folder, prefix, start):
    db = connect(folder)
    start.wait(60)
    for number in range(10):
        db.execute(add_model(f"{prefix}{number}"))


def test_writers_in_two_processes_keep_each_others_changes(folder):
    processes = multiprocessing.get_context("spawn")
    start = processes.Barrier(2)
    other = processes.Process(target=add_models, args=(folder, "A", start))
    other.start()
    add_models(folder, "B", start)
    other.join()
    assert len(connect(folder)._catalog.snapshot.models) == 22


def test_while_one_trains_readers_go_on_and_a_writer_waits_or_gives_up(folder, monkeypatch):
    training, waiting = Event(), Event()

    def stall(*_):
        training.set()
        assert waiting.wait(60)

    with ThreadPoolExecutor() as pool:
        first = pool.submit(connect(folder, on_progress=stall).execute, LOAD, cases("new"))
        assert training.wait(60)
        assert state(connect(folder)) == {"yes"}
        with (
            monkeypatch.context() as patch,
            pytest.raises(OperationalError, match="still changing"),
        ):
            patch.setattr("dmxlite.catalog.snapshots.MOST_SECONDS_WAITING", 0)
            connect(folder).execute(add_model("O"))
        connect(folder, on_progress=lambda *_: waiting.set()).execute(add_model("O"))
        first.result()
    db = connect(folder)
    db.execute("INSERT INTO O")
    assert state(db) == {answer(db, "O")} == {"new"}


def test_a_reader_sees_each_change_at_its_next_statement(folder):
    reader, writer = connect(folder), connect(folder)
    for value in "abc":
        writer.execute(LOAD, cases(value))
        assert answer(reader) == value


def overtaken_reader(folder, monkeypatch):
    """Before each of its first two reads, a writer replaces the files."""
    reader, read, changes = connect(folder), folders.FolderCatalog.read, ["a", "b"]

    def overtaken(catalog, file):
        if changes and catalog is reader._catalog._catalog:
            connect(folder).execute(LOAD, cases(changes.pop()))
        return read(catalog, file)

    monkeypatch.setattr(folders.FolderCatalog, "read", overtaken)
    return reader


def test_a_reader_that_loses_a_file_to_a_writer_starts_again(folder, monkeypatch):
    assert answer(overtaken_reader(folder, monkeypatch)) == "a"


def test_a_report_starts_again_too(folder, monkeypatch):
    assert "Bought" in overtaken_reader(folder, monkeypatch).report_html("M")


def test_completion_starts_again_too(folder, monkeypatch):
    found = overtaken_reader(folder, monkeypatch).complete("SELECT Bou FROM M", 10)
    assert [each.text for each in found] == ["Bought"]


def test_rows_stream_on_after_their_files_are_gone(folder, monkeypatch):
    monkeypatch.setattr("dmxlite.engine.evaluator.queries.BATCH_ROWS", 2)
    monkeypatch.setenv("DMXLITE_THREADS", "1")  # More would read all four models ahead.
    for name in "XYZ":
        connect(folder).execute(f"SELECT * INTO {name} USING Microsoft_Naive_Bayes FROM M")
    queries = [
        "SELECT MODEL_NAME FROM $SYSTEM.DMSCHEMA_MINING_MODEL_CONTENT",
        "SELECT Id FROM S.CASES",
        "SELECT Bought FROM M NATURAL PREDICTION JOIN @rows AS t",
        "CALL SystemGetLiftTable(S, 2, 'Bought', 'yes')",
    ]
    expected = [connect(folder).execute(query, cases()).fetchall() for query in queries]
    begun = [connect(folder).execute(query, cases()) for query in queries]
    connect(folder).execute("DROP MINING STRUCTURE S")
    assert [result.fetchall() for result in begun] == expected
