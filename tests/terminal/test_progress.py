import io
from threading import Event

from dmxlite.shell.progress import ProgressLine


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
