"""The docs' examples are run, and the command reference is generated. `make docs` rewrites both."""

import doctest
import os
import re
import shutil
from itertools import chain

import pytest
import typer.main

from helpers import reference
from helpers.processes import on_a_terminal
from ngramdb.commands.help import JOBS, STAND_INS, meaning_of, usage_of
from ngramdb.commands.main import app

DOCS = reference.ROOT / "docs"
PAGES = [reference.ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
CONSOLE = re.compile(r"^```console\n(.*?)^```", re.MULTILINE | re.DOTALL)
RECIPE = re.compile(r"^```sql\n([^`]*)```\n\n```text\n[^`]*```", re.MULTILINE)
SECONDS = re.compile(r"\d+\.\d s$", re.MULTILINE)


def pages_with(marker):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if marker in page.read_text()], ids=lambda page: page.name
    )


@pytest.fixture(autouse=True)
def beside_the_example():
    shutil.copytree(reference.EXAMPLE.parent, "examples")


def assert_current(page, text):
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(text)
    assert SECONDS.sub("", page.read_text()) == SECONDS.sub("", text), "the page is stale; run `make docs`"


@pytest.mark.slow
@pages_with("```console")
def test_shell_examples(page):
    def rerun(block):
        transcript = ""
        for command in re.findall(r"^\$ (.*)", block[1], re.MULTILINE):
            status, shown = on_a_terminal(["sh", "-c", command], kind="dumb")
            assert status == ("error: " in block[1] and "error: " in shown), shown
            transcript += f"$ {command}\n{shown}"
        return f"```console\n{transcript}```"

    assert_current(page, CONSOLE.sub(rerun, page.read_text()))


@pages_with(">>> ")
def test_python_examples(page):
    examples = doctest.DocTestParser().get_doctest(page.read_text().replace("\n```", "\n"), {}, page.name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert (failed, attempted > 0) == (0, True)


def test_sql_recipes(run):
    run("count", reference.EXAMPLE)
    run("count", "-", "--db", "other.db", stdin="the boats sank\nthe boats sank\nthe storm came\n")

    def rerun(recipe):
        rows = run("sql", "--attach", "other=other.db", recipe[1]).stdout
        assert rows
        return f"```sql\n{recipe[1]}```\n\n```text\n{rows}```"

    text, recipes = RECIPE.subn(rerun, (DOCS / "sql.md").read_text())
    assert recipes == text.count("```sql")
    assert_current(DOCS / "sql.md", text)


def describe(name, command):
    """A command's help and options, as Markdown."""
    paragraphs = [text.removeprefix("\b\nExample:\n") for text in command.help.split("\n\n")]
    prose = [f"```text\n{text[2:]}\n```" if text.startswith("\b") else text for text in paragraphs[:-1]]
    cells = ((f"`{usage_of(own, command)}`", meaning_of(own, command).replace("<", "\\<")) for own in command.params)
    rows = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in cells]
    table = ["\n".join(["| argument | meaning |", "| --- | --- |", *rows])] * bool(rows)
    return "\n\n".join([f"\n## {name}", *prose, f"```sh\n{paragraphs[-1].strip()}\n```", *table]) + "\n"


def test_the_command_reference():
    introduction = (DOCS / "commands.md").read_text().partition("\n## count\n")[0]
    commands = {}
    for name in chain(*JOBS.values(), STAND_INS):
        command = typer.main.get_command(app).commands[name]
        commands |= (
            {f"{name} {own}": it for own, it in command.commands.items()}
            if name in ("model", "kenlm")
            else {name: command}
        )
    sections = (describe(*item) for item in commands.items())
    assert_current(DOCS / "commands.md", introduction + "".join(sections))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def leads_somewhere(file, anchor):
        if not (path := page.parent / file if file else page).exists():
            return False
        titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
        return not anchor or anchor in (re.sub(r"[^\w -]", "", own).lower().replace(" ", "-") for own in titles)

    targets = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text())
    assert [target for target in targets if not leads_somewhere(*target)] == []
