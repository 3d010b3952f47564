"""Every Python block and every `$ hypertempo` line of the README and the manual runs."""

import re
from pathlib import Path

import pytest

from examples import blocks, commands

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    names = {"__name__": "__main__"}
    for language, block in blocks(page):
        if language == "python":
            exec(compile(block, page.name, "exec"), names)
        for command in commands(block):
            done = cli(*command)
            assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"


@pytest.mark.slow
def test_the_readme_shows_the_formula_and_the_check_that_its_code_prints(capsys):
    _, code = blocks(PAGES[0])[0]
    exec(code, {})
    printed = capsys.readouterr().out
    readme = PAGES[0].read_text()
    assert re.search(r"^\$\$(.*)\$\$$", readme, re.M)[1] in printed.splitlines()
    row = re.search(r"^\| (activity of order 2 .*) \|$", readme, re.M)[1]
    assert re.search(".* ".join(map(re.escape, row.split(" | "))), printed), printed


def test_the_source_cites_sections_that_exist():
    """A citation reads "The manual, TITLE." or "The manual, TITLE: HEADING.", with semicolons between several."""
    sections = set()
    for page in PAGES:
        title, *headings = re.findall(r"^#+ (.*)", page.read_text().lower(), re.M)
        sections |= {title} | {f"{title}{mark} {heading}" for heading in headings for mark in ":,"}
    cited = set()
    for layer in ("api", "core", "measure", "numerics", "readwrite", "sim", "theory"):
        for path in (ROOT / layer).rglob("*.py"):
            text = " ".join(path.read_text().lower().split())
            for citation in re.findall(r"the manual, ([^.]*)", text):
                cited.update(citation.split("; "))
    assert cited
    assert cited - sections == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([\w./-]+\.\w+)(?:#[\w-]*)?\)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
