"""A signal at the moments when an exception would do harm, or would come too late."""

import os
import pty
import signal
import subprocess
import sys
import textwrap
import time

import pytest

PRELUDE = """
import ctypes, os, signal, sys, tempfile, threading, time
from pathlib import Path
import varclass.cli
from varclass.io.files import output_folder, output_path

def stop():
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(0.01)

def main():
{body}
    return 0

varclass.cli.main = main
varclass.cli.run()
"""


def run(body, folder, **options):
    program = PRELUDE.format(body=textwrap.indent(textwrap.dedent(body), "    "))
    options = {"cwd": folder, "env": os.environ | {"TMPDIR": str(folder)}, "stderr": subprocess.PIPE} | options
    ended = subprocess.run([sys.executable, "-c", program], timeout=60, **options)
    assert ended.returncode == 130 and not ended.stderr
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def test_a_stop_in_a_callback_from_c_clears_every_unfinished_file(tmp_path):
    body = """
        with output_path(Path("file")), output_folder(Path("folder")) as folder, tempfile.TemporaryDirectory():
            (folder / "half").touch()
            ctypes.CFUNCTYPE(None)(stop)()
    """
    assert run(body, tmp_path) == []


def test_a_stop_does_not_wait_for_a_main_thread_that_stays_in_c(tmp_path):
    body = """
        libc, mutex = ctypes.CDLL(None), ctypes.create_string_buffer(64)
        with output_path(Path("file")):
            threading.Timer(0.1, stop).start()
            libc.pthread_mutex_lock(mutex)
            libc.pthread_mutex_lock(mutex)
    """
    assert run(body, tmp_path) == []


def test_a_folder_that_has_begun_to_arrive_arrives_whole(tmp_path):
    body = """
        replace = Path.replace
        Path.replace = lambda *paths: (replace(*paths), stop())
        with output_folder(Path("report")) as folder:
            (folder / "a").touch()
            (folder / "b").touch()
        Path("too late").touch()
    """
    assert run(body, tmp_path) == ["report", "report/a", "report/b"]


def test_a_stop_shows_the_cursor_that_a_progress_bar_hid(tmp_path, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    screen, terminal = pty.openpty()
    body = """
        from varclass.cli.progress import counted
        for _ in counted(range(2), "genomes"):
            stop()
    """
    run(body, tmp_path, stderr=terminal)
    os.close(terminal)
    shown = b""
    with os.fdopen(screen, "rb", buffering=0) as handle, pytest.raises(OSError):  # how a terminal's output ends
        while True:
            shown += handle.read(4096)
    assert shown.rindex(b"\x1b[?25h") > shown.rindex(b"\x1b[?25l")


@pytest.mark.slow
@pytest.mark.parametrize(("command", "moment"), [("predict", "*"), ("report", ".*.partial")])
def test_a_stop_while_starting_or_waiting_for_input_is_silent(tmp_path, command, moment):
    with subprocess.Popen(
        [sys.executable, "-m", "varclass", command, "-", "-o", tmp_path / "out"],
        env=os.environ | {"TMPDIR": str(tmp_path)},
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as process:
        while not any(tmp_path.glob(moment)) and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 130 and process.stderr.read() == b""
    assert not list(tmp_path.iterdir())
