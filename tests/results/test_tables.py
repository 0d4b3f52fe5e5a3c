import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from survcore.results.files import atomic, read_record
from survcore.results.tables import STAMP_KEY, read_table, write_table


def twin_of(frame, folder):
    write_table(frame, folder / "table.parquet", "abc", twin=True)
    return pd.read_csv(folder / "table.tsv", sep="\t")


def test_a_table_comes_back_with_its_stamp_and_version(tmp_path):
    frame = pd.DataFrame(
        {"id": ["007", "b"], "level": pd.Categorical(["x", "y"], ["y", "x"]), "n": pd.array([1, None])}
    )
    path = tmp_path / "cohort=1" / "table.parquet"
    write_table(frame, path, "abc")
    pd.testing.assert_frame_equal(read_table(path), frame)
    assert pq.read_schema(path).metadata[STAMP_KEY] == b"abc"
    assert pq.read_schema(path).metadata[b"survcore.format_version"] == b"1"


def test_the_twin_keeps_every_digit_and_sign(tmp_path):
    frame = pd.DataFrame({"feature": ["TP53", "-1.5", "é"], "beta": [-1 / 3, 1e-300, np.nan]})
    pd.testing.assert_frame_equal(twin_of(frame, tmp_path), frame, check_exact=True)
    assert '"' not in (tmp_path / "table.tsv").read_text()


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-1+A1", "@SUM(A1)", " =1+1", "\t=1+1", "=\n1+1"])
def test_a_formula_stays_text_in_the_twin(tmp_path, text):
    frame = pd.DataFrame({text: [text], "level": pd.Categorical([text])})
    twin = twin_of(frame, tmp_path)
    assert [twin.columns[0], *twin.iloc[0]] == ["'" + text] * 3
    assert read_table(tmp_path / "table.parquet").iloc[0, 0] == text


def test_tabs_quotes_and_line_ends_stay_in_their_cell(tmp_path):
    frame = pd.DataFrame({"feature": ["a\t=b", 'c"d', "e\nf"], "n": [1, 2, 3]})
    pd.testing.assert_frame_equal(twin_of(frame, tmp_path), frame)


def test_an_empty_table_keeps_its_columns(tmp_path):
    assert list(twin_of(pd.DataFrame(columns=["kind", "id"]), tmp_path)) == ["kind", "id"]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "result"
    path.write_text("old")
    with pytest.raises(OSError, match="full"), atomic(path) as partial:
        partial.write_text("half")
        raise OSError("the disk is full")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("content", [b'{"stamp": ', b"[1]", b"\xff\xfe\xfd"])
def test_a_damaged_record_is_empty(tmp_path, content):
    (tmp_path / "record.json").write_bytes(content)
    assert read_record(tmp_path / "record.json") == {}
