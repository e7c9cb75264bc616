"""Every relative link in the Markdown documentation names an existing file and heading."""

import re
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
CODE_BLOCK = re.compile(r"^ *```.*?^ *```", re.MULTILINE | re.DOTALL)
CODE_SPAN = re.compile(r"`[^`]*`")
HEADING = re.compile(r"^#+ (.+)$", re.MULTILINE)
LINK_TARGET = re.compile(r"\]\(([^)\s]+)[^)]*\)")
URL_SCHEME = re.compile(r"[a-z]+:")


def read_without_code_blocks(page):
    return CODE_BLOCK.sub("", page.read_text(encoding="utf-8"))


def list_anchors(page):
    """Return GitHub's anchor for each heading. A repeated heading gets the suffix -1, -2, ..."""
    counts = Counter(
        re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
        for heading in HEADING.findall(read_without_code_blocks(page))
    )
    repeats = [f"{anchor}-{index}" for anchor in counts for index in range(1, counts[anchor])]
    return [*counts, *repeats]


def list_relative_links(page):
    targets = LINK_TARGET.findall(CODE_SPAN.sub("", read_without_code_blocks(page)))
    return [target for target in targets if not URL_SCHEME.match(target)]


def find_broken_links(page):
    broken_links = []
    for link in list_relative_links(page):
        relative_path, _, anchor = link.partition("#")
        target = page.parent / relative_path if relative_path else page
        if not target.exists() or (anchor and anchor not in list_anchors(target)):
            broken_links.append(link)
    return broken_links


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_resolve(page):
    assert find_broken_links(page) == []


def test_the_readme_links_to_every_page():
    readme, *other_pages = PAGES
    assert set(other_pages) <= {ROOT / link for link in list_relative_links(readme)}


def test_missing_files_and_headings_are_detected(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# `out` and `where`\n## Fixed\n## Fixed\n```sh\n# comment\n```\n"
        "[a](#out-and-where) [b](page.md#fixed-1) [c](https://example.org) `f[i](x)`\n"
        "[d](missing.md) [e](#comment) [f](page.md#fixed-2)\n"
    )
    assert find_broken_links(page) == ["missing.md", "#comment", "page.md#fixed-2"]
