"""The cache of machine code, on a toy package. Importing it afresh stands for a new start."""

import ast
import importlib
import os
import resource
import shutil
import sys
from collections import namedtuple
from pathlib import Path

import numba
import pytest
from numba.core.codegen import JITCPUCodegen

import varclass
from varclass.jit import folders, sources

ROOT = Path(varclass.__file__).parents[1]
KERNELS = """
from toy_kernels import (
    middle,
)
from varclass.jit.compiled import compiled

@compiled
def scaled(number):
    return number * middle.FACTOR

@compiled
def left_of(pair):
    return pair.left

def later():
    import toy_kernels.unrelated
"""
FILES = {
    "__init__": "",
    "kernels": KERNELS,
    "middle": "from toy_kernels.constants import FACTOR",
    "constants": "FACTOR = 2",
    "unrelated": "",
}
COMPILED, LOADED = (6, "compiled"), (6, "loaded")


class Install:
    def __init__(self, folder):
        self.package, self.home, self.temp = folder / "site" / "toy_kernels", folder / "home", folder / "temp"
        for one in (self.package, self.home, self.temp):
            one.mkdir(parents=True)
        for name, source in FILES.items():
            (self.package / f"{name}.py").write_text(source)

    def kernels(self):
        for remembered in (sources.source_digest, sources._read, folders._trim):
            remembered.cache_clear()
        importlib.invalidate_caches()
        with pytest.MonkeyPatch.context() as patch:
            patch.syspath_prepend(self.package.parent)
            patch.setattr(sys, "dont_write_bytecode", True)
            for name in [name for name in sys.modules if name.startswith("toy_kernels")]:
                del sys.modules[name]
            return importlib.import_module("toy_kernels.kernels")

    def start(self):
        kernel = self.kernels().scaled
        return kernel(3), "loaded" if kernel.stats.cache_hits else "compiled"

    def block(self, *places):
        """A file where the folder should go stops even root."""
        for place in places:
            (self.home / "varclass" if place == "home" else self.package / "__pycache__").touch()


def entries(folder):
    return sorted(folder.rglob("*" + folders.ENDING))


@pytest.fixture
def install(tmp_path, monkeypatch):
    install = Install(tmp_path)
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setattr(folders, "user_cache_path", lambda name: install.home / name)
    monkeypatch.setattr(folders, "system_temp_folder", lambda: install.temp)
    return install


def test_a_moved_install_with_new_times_is_read_without_a_write(install, tmp_path, monkeypatch):
    assert install.start() == COMPILED
    install.package = Path(shutil.move(install.package.parent, tmp_path / "moved")) / "toy_kernels"
    for path in install.package.rglob("*"):
        os.utime(path, (1, 1))
    monkeypatch.setattr(folders.Folder, "prepare", lambda _: False)
    assert install.start() == LOADED


def test_a_constant_two_imports_away_recompiles_and_an_unrelated_edit_does_not(install):
    install.start()
    (install.package / "unrelated.py").write_text("EDITED = True")
    assert install.start() == LOADED
    (install.package / "constants.py").write_text("FACTOR = 5")
    assert install.start() == (15, "compiled")


def test_the_order_of_a_named_tuples_fields_is_in_the_key(install):
    assert install.kernels().left_of(namedtuple("Pair", "left right")(1, 2)) == 1
    assert install.kernels().left_of(namedtuple("Pair", "right left")(1, 2)) == 2


@pytest.mark.parametrize("difference", ["processor", "bounds"])
def test_another_processor_or_checked_bounds_compiles_once_and_keeps_both(install, difference):
    install.start()
    with pytest.MonkeyPatch.context() as patch:
        if difference == "processor":
            patch.setattr(JITCPUCodegen, "magic_tuple", lambda _: ("another", "processor", ""))
        else:
            patch.setattr(numba.config, "BOUNDSCHECK", not numba.config.BOUNDSCHECK)
        assert [install.start(), install.start()] == [COMPILED, LOADED]
    assert install.start() == LOADED


@pytest.mark.parametrize(("blocked", "used"), [(["package"], "home"), (["package", "home"], "temp")])
def test_the_first_folder_that_can_be_written_keeps_the_code(install, tmp_path, blocked, used):
    install.block(*blocked)
    assert [install.start(), install.start()] == [COMPILED, LOADED]
    assert len(entries(getattr(install, used))) == len(entries(tmp_path)) == 1


def test_numba_cache_dir_comes_first(install, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "chosen"))
    assert [install.start(), install.start()] == [COMPILED, LOADED]
    assert len(entries(tmp_path / "chosen")) == len(entries(tmp_path)) == 1


@pytest.mark.parametrize("fault", ["open folder", "open file", "link", "owner"])
def test_a_temp_folder_that_another_user_could_fill_is_not_read(install, tmp_path, fault):
    install.block("package", "home")
    install.start()
    (entry,) = entries(install.temp)
    folder = entry.parent
    assert folder.stat().st_mode & 0o777 == 0o700
    if fault == "owner":
        if os.getuid():
            pytest.skip("only root can give a folder away")
        os.chown(folder, 12345, -1)
    elif fault == "link":
        folder.symlink_to(folder.rename(tmp_path / "elsewhere"))
    else:
        (folder if fault == "open folder" else entry).chmod(0o777)
    assert [install.start(), install.start()] == [COMPILED, LOADED]


@pytest.mark.parametrize("damage", [lambda _: b"", lambda old: old[:500], lambda old: old[:900] + b"??" + old[902:]])
def test_a_damaged_entry_is_replaced(install, damage):
    install.start()
    (entry,) = entries(install.package)
    entry.write_bytes(damage(entry.read_bytes()))
    assert [install.start(), install.start()] == [COMPILED, LOADED]


def test_a_full_disk_breaks_nothing_and_leaves_nothing(install, tmp_path):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, usual[1]))
    try:
        outcome = install.start()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert outcome == COMPILED and not entries(tmp_path)


def test_the_oldest_entries_go_when_a_folder_is_over_its_limit(install, monkeypatch):
    install.start()
    (old,) = entries(install.package)
    os.utime(old, (1, 1))
    monkeypatch.setattr(folders, "_MOST_BYTES", 1.5 * old.stat().st_size)
    (install.package / "constants.py").write_text("FACTOR = 1 + 1")
    assert [install.start(), install.start()] == [COMPILED, LOADED] and not old.exists()


def imports_on_loading(node):
    if isinstance(node, ast.ImportFrom):
        assert not node.level, "the cache doesn't follow relative imports"
        yield from (node.module, *(f"{node.module}.{one.name}" for one in node.names))
    elif isinstance(node, ast.Import):
        yield from (one.name for one in node.names)
    elif not isinstance(node, ast.FunctionDef) and getattr(getattr(node, "test", None), "id", "") != "TYPE_CHECKING":
        for child in ast.iter_child_nodes(node):
            yield from imports_on_loading(child)


def test_the_key_follows_every_import_that_a_parser_finds_and_not_the_training_loop():
    paths = {".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in ROOT.glob("varclass/**/*.py")}
    with_kernels = [name for name, path in paths.items() if "\n@compiled" in path.read_text()]
    covered = set().union(*(sources.dependencies(ROOT, name) for name in with_kernels))
    for module in covered:
        imported = set(imports_on_loading(ast.parse(sources.source_file(ROOT, module).read_text())))
        assert imported & set(paths) <= sources.dependencies(ROOT, module)
    assert "varclass.jit.vectors" in covered
    for module in with_kernels:
        if not module.startswith("varclass.dense."):  # the k-mer kernel shares a file with its training
            assert not sources.dependencies(ROOT, module) & {"varclass.core.trainer", "varclass.core.growth"}
