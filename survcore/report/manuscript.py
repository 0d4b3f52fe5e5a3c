"""Table 1, the estimates and the methods as a Word file, worded and rounded as on the page."""

import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from io import BytesIO
from typing import Any

from survcore.report.section import Block, Cell, Fold, PageTable, Part

TOPICS = ("estimates", "performance")  # and Table 1
TEXT_WIDTH_MM = 170
PADDING_MM = 4
# In characters; and the most rows that are kept on one page.
WIDEST_COLUMN = 40
UNBROKEN_ROWS = 35


def manuscript_tables(parts: Iterable[Part], words: Callable[[str], str] = str) -> list[dict[str, Any]]:
    """As plain data, for a fragment. A cell is its text, its small print, and whether it is bold."""

    def cell(value: str | Cell) -> tuple[str, str, bool]:
        own = value if isinstance(value, Cell) else Cell(str(value))
        return words(own.text), words("; ".join(filter(None, [own.detail, own.flag]))), bool(own.strong)

    return [
        {
            "caption": words(table.caption or part.title),
            "rows": [list(map(cell, row)) for row in (table.header, *table.rows)],
            "labels": table.labels,
            "note": words(table.note),
            "is_table_one": "table_one" in table.sources,
        }
        for part in parts
        for table in _tables(part.blocks)
        if part.topic in TOPICS or "table_one" in table.sources
    ]


def _tables(blocks: Iterable[Block]) -> Iterator[PageTable]:
    for block in blocks:
        if isinstance(block, Fold):
            yield from _tables(block.blocks)
        elif isinstance(block, PageTable) and block.rows:
            yield block


def manuscript(
    title: str,
    tables: Mapping[str, Sequence[dict[str, Any]]],
    methods: Mapping[str, Sequence[str]],
    references: Sequence[str],
) -> bytes:
    """`tables` and `methods` are by heading."""
    document = _blank_document(title)
    document.add_heading(_clean(title), 0)
    number = 0
    with_table_one = [name for name, own in tables.items() if own and own[0]["is_table_one"]]
    for name in dict.fromkeys([*with_table_one, *tables]):
        own = tables[name]
        if own:
            document.add_heading(_clean(name), 1)
        for table in own:
            number += 1
            document.add_paragraph(_clean(f"Table {number}. {table['caption']}"), "Caption")
            _add_table(document, table["rows"], table["labels"])
            document.add_paragraph(_clean(table["note"].replace("`", "")), "Table Note")
    document.add_heading("Methods", 1)
    for name, paragraphs in methods.items():
        document.add_heading(_clean(name), 2)
        for text in paragraphs:
            document.add_paragraph(_clean(text.replace("`", "")))
    document.add_heading("References", 1)
    for number, work in enumerate(references, 1):
        document.add_paragraph(f"[{number}] {work}")
    return _undated(document)


def _blank_document(title: str) -> Any:
    from docx import Document
    from docx.enum.style import WD_STYLE_TYPE
    from docx.shared import Mm, Pt, RGBColor

    document = Document()
    page = document.sections[0]
    about = document.core_properties
    page.page_width = Mm(210)
    page.page_height = Mm(297)
    page.left_margin = page.right_margin = Mm((210 - TEXT_WIDTH_MM) / 2)
    about.title = _clean(title)[:255]
    about.author = ""
    about.comments = ""
    about.created = about.modified = datetime(2000, 1, 1)
    styles: Any = document.styles
    styles["Normal"].font.name = "Arial"
    styles["Normal"].font.size = Pt(10)
    for name, size, after in (("Table Text", 8.5, 1.5), ("Table Note", 8, 14)):
        style = styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        style.base_style = styles["Normal"]
        style.font.size = Pt(size)
        spacing = style.paragraph_format
        spacing.space_before = Pt(1.5)
        spacing.space_after = Pt(after)
        spacing.line_spacing = 1
    for name in ("Title", "Heading 1", "Heading 2", "Caption"):
        styles[name].font.color.rgb = RGBColor(0, 0, 0)
    styles["Title"].font.size = Pt(18)
    styles["Caption"].paragraph_format.keep_with_next = True
    return document


def _add_table(document: Any, rows: Sequence[Sequence[Any]], labels: int) -> None:
    """With rules only around the header and at the end. The header repeats on each page."""
    from docx.enum.text import WD_ALIGN_PARAGRAPH
    from docx.shared import Mm, Pt

    table = document.add_table(len(rows), len(rows[0]))
    table.autofit = False
    widths = [Mm(width) for width in _widths(rows)]
    for column, width in zip(table.columns, widths, strict=True):
        column.width = width
    # By its ID, since python-docx searches all the styles each time that it is given a name.
    style = document.styles["Table Text"].style_id
    for line, (row, values) in enumerate(zip(table.rows, rows, strict=True)):
        row._tr.get_or_add_trPr().append(_element("cantSplit"))
        if line == 0:
            row._tr.get_or_add_trPr().append(_element("tblHeader"))
        rules = ["top"] if line == 0 else []
        if line in (0, len(rows) - 1):
            rules.append("bottom")
        for place, (cell, (text, detail, strong)) in enumerate(zip(row.cells, values, strict=False)):
            cell.width = widths[place]
            if rules:
                borders = _element("tcBorders")
                cell._tc.get_or_add_tcPr().append(borders)
                borders.extend(_element(side, val="single", sz="6") for side in rules)
            paragraph = cell.paragraphs[0]
            paragraph._p.style = style
            if place == 0 and len(rows) <= UNBROKEN_ROWS:
                paragraph.paragraph_format.keep_with_next = True
            paragraph.alignment = WD_ALIGN_PARAGRAPH.LEFT if place < labels else WD_ALIGN_PARAGRAPH.RIGHT
            if line > 1 and place == 0 and rows[line - 1][0] == values[0]:
                continue
            paragraph.add_run(_clean(text)).bold = (strong or line == 0) or None
            if detail:
                paragraph.add_run(f"\n{_clean(detail)}").font.size = Pt(7.5)


def _element(name: str, **attributes: str) -> Any:
    """For what python-docx has no property for."""
    from docx.oxml import OxmlElement
    from docx.oxml.ns import qn

    return OxmlElement(f"w:{name}", {qn(f"w:{key}"): value for key, value in attributes.items()})


def _widths(rows: Sequence[Sequence[Any]]) -> list[float]:
    """In millimetres, by the longest text of each column. A header may wrap between its words."""
    lengths = []
    for (header, *_), *cells in zip(*rows, strict=False):
        texts = [*header.split(), *(text for cell in cells for text in cell[:2])]
        lengths.append(2 + min(max(map(len, texts)), WIDEST_COLUMN))
    room = TEXT_WIDTH_MM - PADDING_MM * len(lengths)
    return [PADDING_MM + room * length / sum(lengths) for length in lengths]


def _clean(text: str) -> str:
    """Without the characters that XML forbids."""
    return re.sub("[\x00-\x1f\ud800-\udfff\ufffe\uffff]", " ", text)


def _undated(document: Any) -> bytes:
    """So that the same results give the same bytes."""
    saved = BytesIO()
    undated = BytesIO()
    document.save(saved)
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(undated, "w") as target:
        for name in source.namelist():
            target.writestr(zipfile.ZipInfo(name), source.read(name), zipfile.ZIP_DEFLATED)
    return undated.getvalue()
