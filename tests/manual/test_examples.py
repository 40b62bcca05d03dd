"""Every example in the README and docs/ runs, and prints what its page shows."""

import shutil

import pytest

import dmxlite
from dmxlite.algorithms.estimators.declaration import REGISTERED
from tests.manual.pages import PAGES, ROOT, blocks, commands, first_steps, name_of
from tests.manual.reader import Reader

# Commands that start so are not run.
EXEMPT = {
    "pip install ": "It changes the environment. .ci/run installs the wheel, and by git URL.",
    "uv run --group dev pytest -n auto": "It runs these tests.",
    "uv run --group fuzz ": "It takes ten minutes. tests/fuzzing runs each target briefly.",
    "dmxlite prepare": "It compiles everything. tests/runtime/test_preparing.py runs its parts.",
    ".ci/adomd ": "It installs .NET and Microsoft's client.",
    ".ci/versions ": "It runs these tests.",
    ".ci/wine ": "It runs these tests.",
    "uv run --group bench ": "The benchmarks take many minutes.",
    "dmxlite serve --host 0.0.0.0 ": "It listens on a public address.",
}
# A test of their own runs these pages' blocks in these languages.
RUN_ELSEWHERE = {
    "docs/contributing.md": {"python": "tests/manual/test_contributing.py"},
    "docs/migration.md": dict.fromkeys(
        ["console", "python"], "tests/interop/projects/test_guide.py"
    )
    | {"csharp": ".ci/adomd"},
}
# Syntax, diagrams and the contents of files.
NOT_EXAMPLES = {"text", "toml", "xml"}


def is_exempt(command):
    return command.startswith(tuple(EXEMPT))


def examples(page):
    elsewhere = RUN_ELSEWHERE.get(name_of(page), {})
    return [each for each in blocks(page) if each.language not in {*NOT_EXAMPLES, *elsewhere}]


def run(reader, block):
    """Gives what each part printed, and what the page shows for it."""
    if block.language == "console":
        assert not block.output, "a command's output goes in its own block"
        return [
            (reader.command(command), shown)
            for command, shown in commands(block)
            if not is_exempt(command)
        ]
    assert block.language in ("sql", "python"), "a block is in a language that is known here"
    return [(getattr(reader, block.language)(block.text), block.output)]


def take_first_steps(reader, page):
    for step in first_steps(page):
        if step.suffix == ".dmx":
            reader.sql(dmxlite.read_script(step), path=name_of(step))
        else:
            for block in examples(step):
                run(reader, block)


@pytest.fixture
def reader(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "samples", tmp_path / "samples")
    monkeypatch.chdir(tmp_path)
    registered = set(REGISTERED)
    with Reader() as reader:
        yield reader
    for name in set(REGISTERED) - registered:
        del REGISTERED[name]


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=name_of)
def test_a_pages_examples_run_in_order(page, reader):
    take_first_steps(reader, page)
    for block in examples(page):
        for printed, shown in run(reader, block):
            if shown:
                assert printed == reader.on_own_ports(shown), block.text


def test_each_exemption_is_used():
    written = [
        command
        for page in PAGES
        for block in blocks(page)
        if block.language == "console"
        for command, _ in commands(block)
    ]
    assert [start for start in EXEMPT if not any(each.startswith(start) for each in written)] == []


def test_the_migration_guide_has_only_commands_that_its_test_runs():
    for block in blocks(ROOT / "docs" / "migration.md"):
        assert not block.output or block.language == "csharp"  # .ci/adomd compares that one.
        for command, shown in commands(block) if block.language == "console" else []:
            assert not shown
            assert is_exempt(command) or command.startswith("dmxlite ")
