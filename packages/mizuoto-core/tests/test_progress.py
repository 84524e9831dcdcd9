import io
import time

from mizuoto.core import Progress, ProgressDisplay


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_stage_that_reports_once_and_takes_long_is_shown(monkeypatch):
    monkeypatch.setattr("sys.stderr", terminal := Terminal())
    deadline = time.monotonic() + 30
    with ProgressDisplay() as display:
        display(Progress("loading"))
        while "Loading" not in terminal.getvalue():
            assert time.monotonic() < deadline
            time.sleep(0.05)


def test_a_download_is_shown_at_once_and_quick_steps_are_not(capsys):
    with ProgressDisplay() as display:
        display(Progress("downloading", 5_000_000, 10_000_000, "toy/default"))
        display(Progress("generating", 1, 2))
    shown = capsys.readouterr().err
    assert "Downloading toy/default:  50%" in shown
    assert "enerating" not in shown
