"""How the command ends when the world around it fails."""

import lzma
import resource
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest
from conftest import EXAMPLE, read_tsv

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def start(*arguments, **options):
    return subprocess.Popen([sys.executable, "-m", "varclass", *map(str, arguments)], **PIPES | options)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stop_in_mid_write_leaves_no_result(tmp_path, stop):
    # A shell's background job inherits an ignored SIGINT, and this test would then wait for ever.
    heed_interrupts = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with start("predict", "-", "-o", tmp_path / "out.tsv", preexec_fn=heed_interrupts) as process:
        while not any(path.stat().st_size for path in tmp_path.iterdir()):
            process.stdin.write(lzma.decompress(EXAMPLE.read_bytes()))
            time.sleep(0.01)
        process.send_signal(stop)
        assert process.wait() == (-9 if stop == signal.SIGKILL else 130)
        assert b"Traceback" not in process.stderr.read()
        process.stdin = None
    assert [path.suffix for path in tmp_path.iterdir()] == ([".partial"] if stop == signal.SIGKILL else [])


def test_a_closed_pipe_is_silent():
    with start("predict", *[EXAMPLE] * 20) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b"" and process.wait() != 0


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_one_line(varclass, tmp_path):
    varclass("predict", EXAMPLE)  # so that no compiled code has to be written below

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))

    with Path("/dev/full").open("wb") as full:
        for process in (
            start("predict", EXAMPLE, stdout=full),
            start("predict", EXAMPLE, "-o", tmp_path / "out.tsv", preexec_fn=limit_files),
        ):
            (line,) = process.communicate()[1].splitlines()
            assert process.returncode == 1 and line.startswith(b"varclass: error:")
    assert not list(tmp_path.iterdir())


def test_two_runs_at_once_leave_one_whole_file(tmp_path):
    processes = [start("predict", EXAMPLE, "-o", tmp_path / "out.tsv") for _ in range(2)]
    assert [process.communicate()[0] == b"" and process.returncode == 0 for process in processes] == [True, True]
    assert len(read_tsv(tmp_path / "out.tsv")) == 24 and len(list(tmp_path.iterdir())) == 1


def test_an_output_that_is_redirected_in_is_refused(tmp_path):
    (tmp_path / "in.fasta").write_text(">a\nACGT\n")
    with (tmp_path / "in.fasta").open() as source:
        assert b"both an input" in start("predict", "-", "-o", tmp_path / "in.fasta", stdin=source).communicate()[1]
    assert (tmp_path / "in.fasta").read_text() == ">a\nACGT\n"


def test_help_loads_no_heavy_library():
    program = (
        "import sys, varclass.cli; varclass.cli.main(['--help']); assert not {'numpy', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)
