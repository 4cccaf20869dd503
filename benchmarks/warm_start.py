"""A warm start from a moved, read-only install with a read-only home, against one from a writable install."""

import argparse
import compileall
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

ROOT = Path(__file__).resolve().parent.parent
EXAMPLE = ROOT / "reference_data" / "example" / "simulated.fasta.xz"
# Without its capabilities, root obeys a file's mode like anyone else.
UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.getuid() == 0 else []
MOST_RATIO = 1.2


def install(package: Path, place: Path) -> None:
    """A copy with new file times, and a home and a temp folder of its own."""
    shutil.copytree(package, place / "site" / "varclass", copy_function=shutil.copy)
    shutil.copytree(ROOT / "reference_data", place / "site" / "varclass" / "reference_data", dirs_exist_ok=True)
    compileall.compile_dir(place / "site", quiet=1)
    for name in ("home", "temp"):
        (place / name).mkdir()


def start(place: Path) -> tuple[float, float]:
    """The wall and CPU seconds of a prediction."""
    environment = {"PATH": os.environ["PATH"], "HOME": str(place / "home"), "TMPDIR": str(place / "temp")}
    command = [*UNPRIVILEGED, sys.executable, "-m", "varclass", "predict", EXAMPLE, "--threads", "1"]
    started = time.perf_counter()
    process = subprocess.Popen(command, cwd=place / "site", env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed in {place}")
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as work:
        ordinary, locked = Path(work, "ordinary"), Path(work, "read-only")
        install(ROOT / "varclass", ordinary)
        start(ordinary)  # compiles whatever the checkout hadn't
        install(ordinary / "site" / "varclass", locked)
        subprocess.run(["chmod", "-R", "a-w", locked / "site", locked / "home"], check=True)
        if not subprocess.run([*UNPRIVILEGED, "touch", locked / "site" / "probe"], capture_output=True).returncode:
            raise SystemExit("the install could not be made read-only")
        usual, read_only = zip(*((start(ordinary), start(locked)) for _ in range(rounds)), strict=True)
        if any((locked / "temp").iterdir()):
            raise SystemExit("the read-only install compiled something")
    ratios = []
    for index, clock in enumerate(("wall", "CPU")):
        one, other = (median(trial[index] for trial in trials) for trials in (usual, read_only))
        ratios.append(other / one)
        print(f"{clock}, median of {rounds}: ordinary {one:.2f} s, read-only {other:.2f} s, ratio {other / one:.2f}")
    if ratios[0] > MOST_RATIO:
        raise SystemExit(f"over the limit of {MOST_RATIO}")


if __name__ == "__main__":
    main()
