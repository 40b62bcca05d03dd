"""The packaging and the docs stay in step with the code."""

import ast
import shutil
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path
from zipfile import ZipFile

import pytest

from tests.reference_pages import filled, generated_tables

ROOT = Path(__file__).resolve().parents[1]


def test_the_wheel_holds_every_module_the_grammar_and_the_samples(tmp_path):
    for name in "dmxlite", "grammar", "samples":
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(ROOT / name, tmp_path)
    own = [path for path in (tmp_path / "dmxlite").rglob("*") if path.is_file()]
    beside = [tmp_path / "grammar" / "dmx.lark", *(tmp_path / "samples" / "data").rglob("*.*")]
    wanted = {path.relative_to(tmp_path).as_posix() for path in own}
    wanted |= {f"dmxlite/{path.relative_to(tmp_path).as_posix()}" for path in beside}

    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True, capture_output=True)
    with ZipFile(next((tmp_path / "dist").glob("*.whl"))) as wheel:
        assert wanted - set(wheel.namelist()) == set()


@pytest.mark.parametrize(
    ("page", "marker", "table"), generated_tables(), ids=lambda value: getattr(value, "stem", "")
)
def test_reference_tables_match_the_declarations(page, marker, table):
    text = page.read_text("utf-8")
    assert text == filled(text, marker, table), "run: python -m tests.reference_pages"


def _modules():
    """The syntax tree of each module but the package's front door, which leads to them all."""
    files = [file for file in (ROOT / "dmxlite").rglob("*.py") if file.name != "__init__.py"]
    names = (".".join(file.relative_to(ROOT).with_suffix("").parts) for file in files)
    return {
        name: ast.parse(file.read_text("utf-8")) for name, file in zip(names, files, strict=True)
    }


def _imported(node):
    """Those inside functions count too. Those that only a type checker reads do not."""
    if isinstance(node, ast.ImportFrom):
        yield from [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from _imported(child)


def test_no_modules_import_each_other_in_a_circle():
    modules = _modules()
    imports = {name: modules.keys() & set(_imported(tree)) for name, tree in modules.items()}
    assert "dmxlite.errors" in imports["dmxlite.api.connection"]
    TopologicalSorter(imports).prepare()  # Raises CycleError, which names the circle.


def test_no_public_class_name_is_defined_twice():
    names = Counter(
        node.name
        for tree in _modules().values()
        for node in tree.body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_a_statement_that_reads_no_rows_loads_no_heavy_library():
    program = """import sys, dmxlite
dmxlite.connect().execute("CREATE MINING STRUCTURE S (Id LONG KEY)")
print(sorted({"pandas", "numba", "scipy", "sklearn", "duckdb", "sqlglot"} & set(sys.modules)))"""
    run = subprocess.run(
        [sys.executable, "-c", program], check=True, capture_output=True, text=True
    )
    assert run.stdout == "[]\n"
