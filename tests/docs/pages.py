"""The manual's pages, parsed."""

import re
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = sorted([*ROOT.glob("*.md"), *DOCS.glob("*.md"), ROOT / "config/README.md", ROOT / "results/README.md"])


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(page, *languages):
    return [token for token in tokens(page) if token.type == "fence" and token.info in languages]


def headed(page):
    """Each token, with the anchor that GitHub gives to the heading above it."""
    anchor, found = None, tokens(page)
    for token, following in zip(found, [*found[1:], None], strict=True):
        if token.type == "heading_open":
            anchor = re.sub(r"[^\w\- ]", "", following.content.lower()).replace(" ", "-")
        yield anchor, token


def links(page):
    inline = [child for token in tokens(page) for child in token.children or ()]
    return [child.attrs.get("href") or child.attrs["src"] for child in inline if child.type in ("link_open", "image")]


def table_rows(page, section):
    """The cells of the body of the section's first table."""
    rows = None
    for token in (token for anchor, token in headed(page) if anchor == section):
        if token.type == "tbody_open":
            rows = []
        elif token.type == "tbody_close":
            break
        elif rows is not None and token.type == "tr_open":
            rows.append([])
        elif rows and token.type == "inline":
            rows[-1].append(token.content)
    return rows


def names(cell):
    return set(re.findall(r"`([^`]+)`", cell))
