"""The files that say who was sequenced, and for which genes."""

import re
from pathlib import Path

from survcore.errors import InputError
from survcore.readers import read_table
from survcore.readers.cells import MISSING, fold, tidy_name
from survcore.readers.files import read_lines, require_file, suffix
from survcore.readers.paths import files_of, label_of
from survcore.readers.table import Table
from survcore.study.sources import FileSet, ProfiledSamples, Source, TableSource
from survcore.study.wording import examples

_ID_COLUMNS = ("SAMPLE_ID", "Tumor_Sample_Barcode", "Sample ID", "sample", "id")
_PANEL_COLUMNS = ("mutations", "SEQ_ASSAY_ID", "GENE_PANEL", "panel")
_GENE_COLUMNS = ("Hugo_Symbol", "gene", "symbol", "gene_symbol")
_NOT_TEXT = (".xlsx", ".xlsm", ".xls", ".parquet", ".pq")
_FIELD = re.compile(r'"?(stable_id|case_list_ids|gene_list)\s*:(.*)')


def read_profiled(source: ProfiledSamples) -> dict[str, str]:
    """Each sequenced sample's panel; empty if the file names none."""
    fields, names = _as_list(source) if not (source.id or source.panel or source.where) else ({}, None)
    names = fields.get("case_list_ids", names)
    if names is not None:
        return dict.fromkeys(names, "")
    table = read_table(source)
    if len(table.columns) == 1:
        return dict.fromkeys([*table.columns, *table.ids(table.columns[0]).dropna()], "")
    panel = source.panel or _first_of(table, _PANEL_COLUMNS)
    # Another column may say who was not sequenced, so a table is not taken whole unless the study file says so.
    column = source.id or (panel and _first_of(table, _ID_COLUMNS))
    if not column:
        raise InputError(
            f"{table.name} has the columns {examples(table.columns, 12)}. "
            "Write `profiled` as {path: FILE, id: COLUMN}, "
            "with `where` if only some of its rows were sequenced, and `panel` if a column names their panels."
        )
    ids = table.ids(column)
    if not panel:
        return dict.fromkeys(ids.dropna(), "")
    panels = table.text(panel)
    known = ids.notna() & panels.notna()
    pairs = set(zip(ids[known], panels[known], strict=True))
    found = dict(sorted(pairs))
    if len(found) < len(pairs):
        twice = sorted(name for name, own in pairs if found[name] != own)
        raise InputError(f"{table.name} gives {examples(twice)} more than one panel. Keep one row for each sample.")
    return found


def read_panels(source: FileSet) -> dict[str, set[str]]:
    """The genes of each panel. A plain list is named by its file."""
    panels: dict[str, set[str]] = {}
    for path in files_of(source):
        one = source.for_file(path)
        fields, names = _as_list(one) if not source.where else ({}, None)
        names = fields.get("gene_list", names)
        if names is not None:
            panels[" ".join(fields.get("stable_id", [_stem(path)]))] = set(names)
            continue
        table = read_table(TableSource.model_validate({key: getattr(one, key) for key in Source.model_fields}))
        genes = _first_of(table, _GENE_COLUMNS) or (table.columns[0] if len(table.columns) == 1 else None)
        if genes is None:
            raise InputError(f"{table.name} has no column of genes. Call it one of {examples(_GENE_COLUMNS)}.")
        column = _first_of(table, _PANEL_COLUMNS)
        if column is None and len(table.columns) > 1:
            raise InputError(
                f"{table.name} has no column of panels. Call it `panel`, or keep only the column of genes."
            )
        panel_of_row = table.ids(column) if column else [_stem(path)] * len(table)
        for gene, panel in zip(table.ids(genes), panel_of_row, strict=True):
            if isinstance(gene, str) and isinstance(panel, str):
                panels.setdefault(panel, set()).add(gene)
    if not panels or not all(panels.values()):
        raise InputError(f"{label_of(source)}: a panel has no genes. Correct the file, or `panels`.")
    return panels


def _as_list(source: Source) -> tuple[dict[str, list[str]], list[str] | None]:
    """The fields of cBioPortal's `key: value` files, and the names if the file has one on each line."""
    require_file(source.path)
    if suffix(source.path) in _NOT_TEXT:
        return {}, None
    lines = [line for _, line in read_lines(source.path, source.encoding) if not line.startswith("#")]
    matches = (_FIELD.match(line.strip()) for line in lines)
    fields = {found[1]: _cells(found[2], r"[\s,;]") for found in matches if found}
    rows = [_cells(line, r"[\t,;|]") for line in lines]
    rows = [cells for cells in rows if cells]
    if not rows:
        raise InputError(f"{source.path.name} is empty.")
    if any(len(cells) > 1 for cells in rows):
        return fields, None
    # A header would be no ID or gene, but is better not counted as one.
    known = {fold(name) for name in (*_ID_COLUMNS, *_GENE_COLUMNS)}
    return fields, [cells[0] for cells in rows if fold(cells[0]) not in known and cells[0].lower() not in MISSING]


def _cells(text: str, separators: str) -> list[str]:
    cells = (tidy_name(part).strip('"').strip() for part in re.split(separators, text))
    return [cell for cell in cells if cell]


def _first_of(table: Table, names: tuple[str, ...]) -> str | None:
    return next(filter(table.has, names), None)


def _stem(path: Path) -> str:
    return path.name.partition(".")[0]
