import os
import re
import shlex

import pytest

from support.everprof import EVERPROF, everprof, fails, run, running, wait_until


class Tmux:
    """A private server with one shell."""

    def __init__(self, socket):
        self.socket = socket

    def __call__(self, *arguments):
        return run("tmux", "-u", "-f", "/dev/null", "-S", self.socket, *arguments).stdout

    def press(self, *keys):
        self("send-keys", *keys)

    def shows(self, pattern):
        try:
            return wait_until(lambda: re.search(pattern, self("capture-pane", "-p"), re.MULTILINE))
        except AssertionError:
            pytest.fail(f"no {pattern!r} on the screen:\n{self('capture-pane', '-p')}")

    def is_full_screen(self):
        return self("display-message", "-p", "#{alternate_on}").strip() == "1"


@pytest.fixture
def tmux(tmp_path_factory):
    server = Tmux(tmp_path_factory.mktemp("tmux") / "socket")
    server("new-session", "-d", "-x", 100, "-y", 30, "env PS1=READY: sh -i")
    yield server
    server("kill-server")


@pytest.fixture
def workloads(build, tmp_path):
    program = build("three_stages.c")
    hostile = tmp_path / "b\033[2J\033]2;x\007d"
    os.symlink(program, hostile)
    with running(program, 10**9) as first, running(hostile, 10**9) as second:
        yield first.pid, second.pid


def start_top(tmux, pids):
    tmux.shows("READY:")
    tmux.press(f"{shlex.quote(str(EVERPROF))} top -p {','.join(map(str, pids))}", "Enter")
    tmux.shows(r"^>.* solve\b")


def test_drilling_down_and_back(tmux, workloads):
    start_top(tmux, workloads)
    tmux.shows(rf"{workloads[0]} +three_stages$")
    tmux.shows(rf"{workloads[1]} +b\?\[2J\?\]2;x\?d$")

    tmux.press("Enter")
    tmux.shows(r"Callers of solve\n.*\n>.* one_round\b")
    tmux.press("Right")
    tmux.shows(r"Callers of solve < one_round\n.*\n>.* main\b")
    tmux.press("Left", "BSpace", "Down")
    tmux.shows(r"^>.* (parse|emit)\b")
    tmux.press("s")
    tmux.shows("Functions, by total")

    tmux.press("Space", "Tab")
    chosen = tmux.shows(r"PAUSED(?s:.*)^>.* (\d+) +(three_stages|b\?)")[1]
    tmux.press("Enter")
    tmux.shows(rf"Functions in .* \({chosen}\)")
    tmux.press("Escape")
    tmux.shows("Functions, by total")

    tmux("resize-window", "-x", 64, "-y", 12)
    tmux.shows(r"\Aeverprof top.*(\n.*){10}\nEnter callers")
    tmux.press("q")
    wait_until(lambda: not tmux.is_full_screen())
    tmux.press("echo status $?", "Enter")
    tmux.shows("status 0")


def test_the_terminal_is_given_back_on_signals(tmux, workloads):
    start_top(tmux, workloads[:1])
    tmux.press("C-z")
    tmux.shows("Stopped")
    assert not tmux.is_full_screen()
    tmux.press("fg", "Enter")
    tmux.shows(r"^>.* solve\b")
    tmux.press("C-c")
    wait_until(lambda: not tmux.is_full_screen())
    tmux.press("stty -a", "Enter")
    tmux.shows(" icanon .* echo ")


def test_without_a_terminal_it_prints_tables(workloads):
    text = everprof("top", "-p", workloads[0], "--duration", "500ms").stdout
    assert " solve" in text
    assert "\033" not in text


def test_a_process_that_is_not_there():
    assert "4194303" in fails("top", "-p", 4194303)
