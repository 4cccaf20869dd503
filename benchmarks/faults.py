"""Checks that the tests can fail: puts each fault of fault_list.py, alone, into a scratch copy and runs its test."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from fault_list import FAULTS, Fault

ROOT = Path(__file__).resolve().parent.parent
COPIED = ("varclass", "tests", "reference_data", "docs", "pipelines")
PASSED, FAILED = 0, 1  # pytest's exit statuses; any other means that the test didn't run to its end


def copy_project(work: Path) -> Path:
    """One level down, so that no ../shared is in reach. Machine code comes along, since its key is the source."""
    copy = work / "project"
    for name in COPIED:
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("*.pyc"))
    shutil.copy(ROOT / "pyproject.toml", copy)
    return copy


def run_tests(copy: Path, tests: Iterable[str]) -> subprocess.CompletedProcess[str]:
    # Python would take stale bytecode for a file that changed within a second and kept its size.
    environment = os.environ | {"PYTHONPATH": str(copy), "PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, "-m", "pytest", "-x", "-q", "--tb=line", *tests]
    return subprocess.run(command, cwd=copy, env=environment, capture_output=True, text=True, check=False)


def try_fault(copy: Path, fault: Fault) -> tuple[bool, str]:
    """Whether its test caught it, and how or why not."""
    path = copy / fault.file
    source = path.read_text() if path.is_file() else ""
    if (count := source.count(fault.text)) != 1:
        return False, f"its text is in {fault.file} {count} times, not once"
    path.write_text(source.replace(fault.text, fault.replacement))
    try:
        ran = run_tests(copy, [fault.test])
    finally:
        path.write_text(source)
    if ran.returncode == PASSED:
        return False, f"{fault.test} passed"
    if ran.returncode != FAILED:
        return False, f"pytest ended with status {ran.returncode}\n{ran.stdout}{ran.stderr}"
    # Shown so that a replacement that merely crashes isn't taken for a fault that was noticed.
    return True, next((line[1:].strip()[:100] for line in ran.stdout.splitlines() if line.startswith("E ")), "")


def choose(names: list[str]) -> list[Fault]:
    known = {*FAULTS, *(fault.name for faults in FAULTS.values() for fault in faults)}
    if unknown := set(names) - known:
        raise SystemExit(f"no such fault or area: {', '.join(sorted(unknown))}; see benchmarks/fault_list.py")
    return [one for area, faults in FAULTS.items() for one in faults if not names or {area, one.name} & set(names)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="faults or areas to try; all by default")
    faults, missed = choose(parser.parse_args().names), 0
    with tempfile.TemporaryDirectory() as work:
        copy = copy_project(Path(work))
        sound = run_tests(copy, dict.fromkeys(fault.test for fault in faults))
        if sound.returncode != PASSED:
            raise SystemExit(f"the tests must pass without any fault:\n{sound.stdout}{sound.stderr}")
        for fault in faults:
            is_caught, how = try_fault(copy, fault)
            missed += not is_caught
            print(f"{'caught' if is_caught else 'MISSED'}  {fault.name}: {how}", flush=True)
    if missed:
        raise SystemExit(f"{missed} of {len(faults)} faults were not caught")


if __name__ == "__main__":
    main()
