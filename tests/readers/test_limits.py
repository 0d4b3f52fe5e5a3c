import gzip
import time
import tracemalloc

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from survcore.errors import InputError
from survcore.readers import limits, open_matrix, read_table
from survcore.study.sources import MatrixSource, TableSource
from tests.fuzzing import or_refused


@pytest.mark.parametrize("repeated", ["digit", "empty line", "line"])
@pytest.mark.parametrize(
    ("name", "head", "line"),
    [("a.csv.gz", b"gene,S1\n", b"g,0.5\n"), ("a.vcf.gz", b"##fileformat=VCFv4.2\n", b"##source=a\n")],
)
def test_a_file_that_expands_hugely_is_refused(matrix, save, monkeypatch, name, head, line, repeated):
    unit = {"digit": b"0", "empty line": b"\n", "line": line}[repeated]
    monkeypatch.setattr(limits, "EMPTY_ROWS", 1000)
    monkeypatch.setattr(limits, "EXPANSION", 20)
    monkeypatch.setattr(limits, "EXPANSION_FROM_BYTES", 2**16)
    gigabyte = gzip.compress(unit * (2**20 // len(unit))) * 1024
    with pytest.raises(InputError, match="passes the limit of"):
        matrix(save(gzip.compress(head) + gigabyte, name))


def test_a_compressed_file_that_was_cut_short_is_refused(matrix, save, frame):
    with pytest.raises(InputError, match="damaged"):
        matrix(save(gzip.compress(frame.T.to_csv().encode())[:-50], "a.csv.gz"))


@pytest.mark.parametrize(
    ("limit", "what"), [("COLUMNS", "columns"), ("TABLE_CELLS", "cells"), ("LINE_CHARACTERS", "characters")]
)
def test_a_table_past_a_limit_is_refused(table, frame, monkeypatch, limit, what):
    monkeypatch.setattr(limits, limit, 50)
    with pytest.raises(InputError, match=f"limit of 50 {what}"):
        table(frame.to_csv())


@pytest.mark.parametrize("samples_in_rows", [False, True])
def test_memory_stays_far_below_the_size_of_the_matrix(save, monkeypatch, samples_in_rows):
    monkeypatch.setattr(limits, "BLOCK_CELLS", 20_000)
    across, down = ("g", "S") if samples_in_rows else ("S", "g")
    header = ",".join(["id", *(f"{across}{i}" for i in range(1000))])
    path = save("\n".join([header, *(f"{down}{i}" + ",1.5" * 1000 for i in range(3000))]))
    matrix = open_matrix(MatrixSource(path=path), lambda name: name.startswith("S"))
    tracemalloc.start()
    total = sum(np.sum(block.values) for block in matrix.blocks())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == 1.5 * 3_000_000
    assert peak < 8 * 3_000_000 / 5


def test_only_the_columns_in_use_of_a_parquet_table_count(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "TABLE_CELLS", 10)
    columns = {f"c{number}": [number, None, 0.5] for number in range(50)}
    pq.write_table(pa.table(columns), tmp_path / "wide.parquet")
    assert read_table(TableSource(path=tmp_path / "wide.parquet")).numbers("c49").tolist() == [49, 0.5]


@pytest.mark.parametrize("unit", ["1", "1 ", ", ", "1,", '" ', "t:"])
def test_a_long_cell_takes_no_more_time_than_its_length(table, unit):
    started = time.process_time()
    for read in ("is_numeric", "numbers", "dates"):
        with or_refused("data.txt"):
            getattr(table(f"id\tx\na\t1{unit * 100_000}x\nb\t2.5\n"), read)("x")
    assert time.process_time() - started < 3
