import ast
from pathlib import Path

import varclass

PACKAGE = Path(varclass.__file__).parent
LAYERS = [
    {"errors", "defaults", "compiled"},
    {"vectors"},
    {"core", "genome"},
    {"io"},
    {"dense_model", "dense_explainer", "explanation", "fitting", "batching", "models", "summary"},
    {"viral", "text"},
    {"report"},
    {"prediction"},
    {"api", "cli"},
]
SHARED_LAYER = 4  # the only one whose members may import each other


def test_imports_run_one_way():
    level = {name: index for index, layer in enumerate(LAYERS) for name in layer}
    imports = {
        (path.relative_to(PACKAGE).parts[0].removesuffix(".py"), node.module.split(".")[1])
        for path in PACKAGE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("varclass.")
    }
    between = {(user, used) for user, used in imports if user != used and not user.startswith("__")}
    assert ("viral", "core") in between
    assert {
        (user, used) for user, used in between if level[used] >= level[user] + (level[user] == SHARED_LAYER)
    } == set()
