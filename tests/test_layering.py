import ast
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = ["domain", "adapters", "activities", "workflows", "client", "web", "workers", "testing", "cli"]
IMPURE_MODULES = {
    "asyncio",
    "io",
    "logging",
    "os",
    "pathlib",
    "random",
    "socket",
    "sqlite3",
    "time",
    "uuid",
}


def imports(path, source=None):
    """The top-level name of everything that a file imports: a layer, or a library."""
    package = path.relative_to(ROOT).parent.parts
    for node in ast.walk(ast.parse(source or path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else ()
            for alias in node.names:
                yield (*base, *filter(None, (node.module or "").split(".")), alias.name)[0]


def imported_by(layer):
    return {(str(path.relative_to(ROOT)), name) for path in (ROOT / layer).rglob("*.py") for name in imports(path)}


def test_imports_are_traced_to_their_layer():
    source = "import os.path\nfrom ...cli.main import app\nfrom ... import web\ndef f():\n    from ..errors import X"
    assert list(imports(ROOT / "domain/slices/example.py", source)) == ["os", "cli", "web", "domain"]


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_those_beneath_it_and_only_by_relative_path(layer):
    forbidden = {"slicewright", *LAYERS[LAYERS.index(layer) + 1 :]}
    assert imported_by(layer)
    assert {found for found in imported_by(layer) if found[1] in forbidden} == set()


def test_workflows_never_import_adapters():
    assert {path for path, name in imported_by("workflows") if name == "adapters"} == set()


def test_the_domain_has_no_clock_no_randomness_and_no_io():
    allowed = {"domain", "pydantic", "pydantic_core", "sortedcontainers", *sys.stdlib_module_names} - IMPURE_MODULES
    assert {found for found in imported_by("domain") if found[1] not in allowed} == set()
    assert [path for path in (ROOT / "domain").rglob("*.py") if "datetime.now(" in path.read_text()] == []
