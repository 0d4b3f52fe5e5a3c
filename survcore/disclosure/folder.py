"""A results folder as the report may see it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from survcore.analyses import tables_of
from survcore.disclosure.curves import TimeGrid
from survcore.disclosure.rare_ratios import RareRatios
from survcore.disclosure.tables import disclosed, may_be_disclosed
from survcore.results.files import DISCLOSED
from survcore.results.pieces import joined, read_pieces, write_pieces
from survcore.results.tables import count_rows, read_columns, read_table
from survcore.study.schema import Study


@contextmanager
def as_shared(study: Study, results: Path, folders: Iterable[str]) -> Iterator[Path]:
    """The results themselves or, with `disclosure`, copies of these folders in which a withheld table has no rows."""
    if not study.study.disclosure:
        yield results
        return
    with TemporaryDirectory() as copies:
        for folder in dict.fromkeys(folders):
            _copy(study, results, folder, Path(copies), study.study.disclosure.min_count)
        yield Path(copies)


def disclosed_files(copies: Path) -> dict[str, bytes]:
    """The copies that have rows, by their path in the results folder."""
    twins = sorted(copies.glob("*/*.tsv"))
    paths = [*twins, *(twin.with_suffix(".parquet") for twin in twins)]
    return {f"{path.parent.name}/{DISCLOSED}/{path.name}": path.read_bytes() for path in paths}


def _copy(study: Study, results: Path, folder: str, copies: Path, min_count: int) -> None:
    grid = _time_grid(study, results, folder, min_count)
    analyses = study.grids.get(folder)
    rare = RareRatios.of_grid(results, analyses, min_count) if analyses else RareRatios.of(results / folder, min_count)
    for name, table in tables_of(study, folder).items():
        path = results / folder / f"{name}.parquet"
        if not path.exists():
            continue
        columns = read_columns(path)
        pieces = read_pieces([path])
        if not may_be_disclosed(table, columns):
            write_pieces([next(pieces)[:0]], copies / folder / path.name, DISCLOSED)
            continue
        # Only the table of all fits can be too large to hold, and its rows stand alone.
        parts = pieces if name == "associations" else [joined(pieces)]
        masked = (disclosed(table, rows, min_count, grid, rare) if len(rows) else rows for rows in parts)
        write_pieces(masked, copies / folder / path.name, DISCLOSED, twin=count_rows(path) > 0)


def _time_grid(study: Study, results: Path, folder: str, min_count: int) -> TimeGrid | None:
    if folder in study.grids:
        return None
    analysis = study.analyses[folder]
    horizons = study.endpoints[analysis.endpoint].horizons
    weighted = bool(analysis.weights or analysis.design.case_cohort)
    incidence = results / folder / "incidence.parquet"
    of_an_atlas = results / folder / "feature_incidence.parquet"
    if incidence.exists():
        grid = TimeGrid.of(read_table(incidence), horizons, min_count, weighted)
        at_risk = read_table(results / folder / "at_risk.parquet").query("at_risk > 0")
        grid.followed = {str(group): rows["time"].max() for group, rows in at_risk.groupby("group")}
        return grid
    if of_an_atlas.exists():
        return TimeGrid.up_to(read_table(of_an_atlas)["time"].max(), horizons, min_count, weighted)
    return None
