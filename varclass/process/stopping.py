"""Ending the process on SIGTERM or Ctrl-C, without leaving anything half made.

No exception is raised: one that lands inside an import, or in numba's or torch's callbacks, is lost or crashes them.
So `finally` blocks don't run, and what must be cleared is named here. Only the command line installs the handler.
"""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

STOPPED_STATUS = 130
_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_MAIN_THREAD_SECONDS = 0.25
_CLEAR_LINE_AND_SHOW_CURSOR = b"\r\x1b[2K\x1b[?25h"

_lock = threading.RLock()
_unfinished: list[Path] = []
_open_sections = 0
_is_asked_to_stop = False


def stop_on_signals() -> None:
    for number in _SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as a shell leaves SIGINT for a job in the background
            signal.signal(number, _stop)
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer)
    with suppress(RuntimeError):  # no thread can start, so a stop may be late
        threading.Thread(target=_stop_if_main_thread_is_busy, args=[reader], daemon=True).start()


def ignore_signals() -> None:
    """For when the work is done. While Python shuts down it runs no handler, and a signal would kill it."""
    for number in _SIGNALS:
        signal.signal(number, signal.SIG_IGN)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A stop waits for the end of this block, so keep it short."""
    global _open_sections
    with _lock:
        _open_sections += 1
        try:
            yield
        finally:
            _open_sections -= 1
            if _is_asked_to_stop:
                _stop()


@contextmanager
def removed_if_stopped(path: Path) -> Iterator[None]:
    """Enter this before making the file or folder."""
    _unfinished.append(path)
    try:
        yield
    finally:
        _unfinished.remove(path)


def _stop_if_main_thread_is_busy(signals: int) -> None:
    """Python runs a handler only when the main thread comes back from C, where LLVM can keep it for seconds."""
    while os.read(signals, 1)[0] not in _SIGNALS:
        pass
    time.sleep(_MAIN_THREAD_SECONDS)
    _stop()


def _stop(*_: object) -> None:
    global _is_asked_to_stop
    _is_asked_to_stop = True
    with _lock:
        if _open_sections:  # this thread's own, whose end calls again
            return
        try:
            for path in _unfinished.copy():
                _remove(path)
            if "rich.live" in sys.modules and os.isatty(2):  # a progress bar hides the cursor
                os.write(2, _CLEAR_LINE_AND_SHOW_CURSOR)
        finally:
            os._exit(STOPPED_STATUS)


def _remove(path: Path) -> None:
    """Without shutil, whose import would delay the handler's installation."""
    with suppress(OSError):
        if path.is_dir() and not path.is_symlink():
            for child in path.iterdir():
                _remove(child)
            path.rmdir()
        else:
            path.unlink()
