"""The manual against the tree: its code map, its links and its table of pages."""

import re

from support.everprof import TESTS

ROOT = TESTS.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def group_of_each_folder():
    code_map = (ROOT / "docs/architecture.md").read_text().split("## Code map")[1].split("\n## ")[0]
    return {
        folder: group
        for group, rows in enumerate(code_map.split("| | |\n"))
        for folder in re.findall(r"^\| `daemon/(\w+)/`", rows, re.MULTILINE)
    }


def anchors(page):
    text = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_includes_point_up_the_code_map():
    groups = group_of_each_folder()
    assert groups.keys() == {folder.name for folder in (ROOT / "daemon").iterdir()}
    wrong = [
        (str(source.relative_to(ROOT)), included)
        for folder, group in groups.items()
        for source in (ROOT / "daemon" / folder).rglob("*.[ch]")
        for included in re.findall(r'^#include "(\w+)/', source.read_text(), re.MULTILINE)
        if included != folder and groups[included] >= group
    ]
    assert wrong == []


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, path, anchor))
    assert broken == []


def test_the_readme_lists_every_page():
    table = PAGES[0].read_text().split("## Manual")[1]
    assert set(re.findall(r"\(docs/([\w-]+\.md)\)", table)) == {page.name for page in PAGES[1:]}
