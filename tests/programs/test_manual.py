"""The manual's links lead somewhere, and the README lists every page."""

import re

import pytest
from running import ROOT

PAGES = [ROOT / "README.md", ROOT / "third_party/README.md", *sorted(ROOT.glob("docs/*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def links(page):
    """Each link within the project, as its file and its anchor."""
    for name, anchor in re.findall(r"\]\(([^):#\s]*)(?:#([^)\s]*))?\)", prose(page)):
        yield (page.parent / name).resolve() if name else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_each_link_leads_somewhere(page):
    broken = [
        f"{file.name}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    assert set(PAGES[2:]) - {file for file, _ in links(ROOT / "README.md")} == set()
