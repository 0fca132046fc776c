import time

import pytest

from lmforge.cli import console
from lmforge.core.progress import track


def wait_for(text, capsys):
    """Return standard error so far, once it holds the text."""
    logged = ""
    deadline = time.monotonic() + 30
    while text not in logged and time.monotonic() < deadline:
        time.sleep(0.01)
        logged += capsys.readouterr().err
    return logged


@pytest.mark.parametrize("is_terminal", [False, True])
def test_a_running_step_shows_how_far_its_outer_loop_has_come(is_terminal, monkeypatch, capsys):
    monkeypatch.setattr(console, "FIRST_LOG_SECONDS", 0.01)
    monkeypatch.setattr("sys.stderr.isatty", lambda: is_terminal)
    monkeypatch.setenv("TERM", "xterm")
    wanted = "Encoding clips... 2 of 1,500"
    with console.step("Encoding clips"):
        for clip in track(range(1500)):
            for frame in track(range(9)):
                if (clip, frame) == (2, 4):
                    assert wanted in wait_for(wanted, capsys)


def test_a_quick_step_is_silent(monkeypatch, capsys):
    monkeypatch.setattr(console, "_MIN_SHOWN_SECONDS", 10)
    with console.step("Reading"):
        assert list(track("abc")) == ["a", "b", "c"]
    assert not capsys.readouterr().err
