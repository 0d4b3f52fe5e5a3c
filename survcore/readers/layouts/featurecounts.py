"""featureCounts, which names samples by their alignment files."""

import re
from pathlib import PureWindowsPath

from survcore.readers.grid import CellGrid
from survcore.readers.layouts.wide import features_in_rows, ignored_columns
from survcore.readers.matrix import IsSample, Matrix
from survcore.readers.unused_keys import refuse_keys
from survcore.study.sources import MatrixSource

_FIRST_COLUMNS = ["geneid", "chr", "start", "end", "strand", "length"]


def read(grid: CellGrid, source: MatrixSource, is_sample: IsSample) -> Matrix | None:
    if [name.lower() for name in grid.header[:6]] != _FIRST_COLUMNS:
        return None
    refuse_keys(source, "featureCounts output", ["ignore_columns", "annotation_columns"])
    ignored = ignored_columns(grid, source)
    rest = [column for column in range(6, len(grid.header)) if column not in ignored]
    # Columns from --extraAttributes come before the counts.
    extra = [c for c, wordy in zip(rest, grid.wordy(rest), strict=True) if wordy and "." not in grid.header[c]]
    extra = [column for column in extra if not is_sample(grid.header[column])]
    samples = [column for column in rest if column not in extra]
    ids = _sample_ids([grid.header[column] for column in samples], is_sample)
    usual = [_FIRST_COLUMNS.index(name) for name in ("chr", "start", "length")]
    annotations = [column for column in (*usual, *extra) if column not in ignored]
    return features_in_rows(grid, 0, annotations, samples, ids)


def _sample_ids(files: list[str], is_sample: IsSample) -> list[str]:
    """One way of shortening all the paths: the one that matches most samples."""
    paths = [PureWindowsPath(file) for file in files]  # splits at either kind of slash
    stems = [re.sub(r"\.(bam|sam|cram)$", "", path.name) for path in paths]
    spellings = (
        stems,
        files,
        [path.name for path in paths],
        [re.sub(r"[._-]?(Aligned|sorted|markdup|dedup).*", "", stem) for stem in stems],
        [stem.partition(".")[0] for stem in stems],
        [path.parent.name for path in paths],
    )
    return max(spellings, key=lambda ids: (sum(map(is_sample, set(ids) - {""})), len(set(ids))))
