import io
from _thread import interrupt_main
from threading import Event

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dmxlite
from dmxlite.shell.engine import BackgroundEngine
from dmxlite.shell.progress import ProgressLine, Report, seconds_left


class Screen(io.StringIO):
    encoding = "utf-8"

    def __init__(self):
        super().__init__()
        self.drawn = Event()

    def isatty(self):
        return True

    def flush(self):
        self.drawn.set()


def test_long_work_shows_its_stage_and_leaves_no_trace():
    screen = Screen()
    progress = ProgressLine(screen)
    with progress.running():
        progress.update("training \x1b[2J", 0.25)
        assert screen.drawn.wait(30)
    *_, line, eraser, rest = screen.getvalue().split("\r")
    assert line.endswith(r"[#####...............]  25%  training \x1b[2J")
    assert eraser.isspace()
    assert len(eraser) >= len(line)
    assert rest == ""


def test_time_left_follows_the_pace_of_the_stage():
    first, latest = Report("a", 0.1, 100), Report("a", 0.4, 106)  # A tenth every 2 s.
    assert seconds_left(first, latest, now=106) == pytest.approx(12)
    assert seconds_left(first, latest, now=111) == pytest.approx(7)
    assert seconds_left(first, latest, now=119) is None
    assert seconds_left(first, first, now=106) is None


@pytest.mark.parametrize("table", ["text", "columns"])
def test_loading_reports_the_share_of_rows_read(table, tmp_path):
    count = 300_000
    pq.write_table(pa.table({"Id": range(count)}), tmp_path / "columns.parquet")
    (tmp_path / "text.csv").write_text("Id\n" + "".join(f"key-{n:020}\n" for n in range(count)))
    reports = []
    db = dmxlite.connect(sources={"S": tmp_path}, on_progress=lambda *each: reports.append(each))
    db.execute("CREATE MINING STRUCTURE B (Id TEXT KEY)")
    db.execute(f"INSERT INTO B (Id) OPENQUERY(S, 'SELECT Id FROM {table}')")
    shares = [share for stage, share in reports if stage == "reading rows"]
    assert shares == sorted(shares)
    assert shares[0] == 0 < shares[1] < shares[-1] == 1
    assert reports[-1] == ("storing cases", 1)
    assert (("converting text.csv", 1) in reports) == (table == "text")


def test_parsing_a_large_file_reports_its_share_and_can_be_interrupted(tmp_path):
    (tmp_path / "t.csv").write_bytes(b"Id\n" + (b"x" * 99 + b"\n") * 400_000)
    shares = []

    def interrupt(stage, share):
        shares.append(share if stage == "parsing t.csv" else None)
        if share > 0.3:
            db.interrupt()

    db = dmxlite.connect(sources={"S": tmp_path}, on_progress=interrupt)
    db.execute("CREATE MINING STRUCTURE B (Id TEXT KEY)")
    with pytest.raises(dmxlite.OperationalError, match="the statement was cancelled"):
        db.execute("INSERT INTO B (Id) OPENQUERY(S, 'SELECT Id FROM t')")
    assert 0.3 < shares[-1] < 0.5


def test_an_interrupt_up_to_the_last_report_leaves_the_catalog_as_it_was():
    def interrupt(stage, share):
        if (stage, share) == ("storing cases", 1):
            db.interrupt()

    db = dmxlite.connect(on_progress=interrupt)
    db.execute("CREATE MINING STRUCTURE B (Id LONG KEY)")
    with pytest.raises(dmxlite.OperationalError, match="cancelled"):
        db.execute("INSERT INTO B (Id) (SELECT 1)")
    with pytest.raises(dmxlite.Error, match="holds no cases"):
        db.execute("SELECT * FROM B.CASES")


def test_ctrl_c_does_not_wait_for_work_that_cannot_stop_and_hears_of_its_end():
    engine, released, late = BackgroundEngine(dmxlite.connect), Event(), []

    def deaf():
        interrupt_main()
        return released.wait(30)

    with pytest.raises(KeyboardInterrupt):
        engine.call(deaf, late.append)
    assert engine.call(lambda: 42) == 42
    assert not late
    released.set()
    engine.close()
    assert late == [True]
