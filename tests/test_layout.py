"""The order of the rooms, as docs/architecture.md draws it."""

import ast
from pathlib import Path

import varclass

PACKAGE = Path(varclass.__file__).parent
FLOORS = [
    {"errors", "defaults", "process"},
    {"jit"},
    {"core", "genome"},
    {"io"},
    {"models", "parallel"},
    {"data"},
    {"lineage", "dense"},
    {"dispatch", "evaluation", "report"},
    {"api", "cli"},
]


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{one.name}" for one in node.names)
        elif isinstance(node, ast.Import):
            yield from (one.name for one in node.names)


def room_of(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def test_every_room_has_a_floor():
    assert {room_of(path) for path in PACKAGE.rglob("*.py")} - {"__init__", "__main__"} == set().union(*FLOORS)


def test_imports_run_down_the_floors():
    floor = {name: index for index, rooms in enumerate(FLOORS) for name in rooms}
    imports = {
        (room_of(path), name.split(".")[1])
        for path in PACKAGE.rglob("*.py")
        for name in imported_by(path)
        if name.startswith("varclass.")
    }
    between = {(user, used) for user, used in imports if user != used and user in floor and used in floor}
    assert ("lineage", "core") in between
    assert {(user, used) for user, used in between if floor[used] >= floor[user]} == set()
