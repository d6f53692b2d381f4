"""The manual's links, and the rule graph that it shows."""

import re
from xml.etree import ElementTree

import pytest

from helpers import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    readme = prose(ROOT / "README.md")
    assert not [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme]


def test_the_rule_graph_shows_rules_that_exist():
    drawn = {
        node.text for node in ElementTree.parse(ROOT / "docs/rulegraph.svg").findall(".//{*}text")
    }
    rules = "".join(path.read_text() for path in ROOT.glob("rules/*.smk"))
    assert "write_report" in drawn
    assert drawn <= set(re.findall(r"rule (\w+):", rules)), "run `make rulegraph`"
