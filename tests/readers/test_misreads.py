"""Cells, rows and columns that look like data, and are something else."""

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from survcore.errors import InputError

COUNTS = pd.DataFrame(
    {"N_unmapped": [900, 800], "NANOG": [1, 2], "__no_feature": [70, 60], "X__ambiguous": [5, 5], "N4BP1": [3, 4]},
    pd.Index(["S1", "S2"], name="who"),
)
LONG = {"sample_column": "who", "feature_column": "what", "value_column": "value"}


@pytest.mark.parametrize(
    ("frame", "keys"),
    [(COUNTS, {}), (COUNTS.T, {}), (COUNTS.rename_axis(columns="what").stack().rename("value"), LONG)],
)
def test_unassigned_reads_are_no_features_in_any_layout(matrix, frame, keys):
    found = matrix(frame.to_csv(), **keys)
    assert found.values.to_dict("list") == {"NANOG": [1, 2], "N4BP1": [3, 4]}
    assert "'N_unmapped', '__no_feature', 'X__ambiguous' count the reads" in found.notes


def test_totals_are_refused_wherever_they_stand(matrix, small_blocks, frame):
    totalled = pd.concat([frame.sum(axis=1).rename("lib.size"), frame], axis=1)
    with pytest.raises(InputError, match="line 2 holds the totals"):
        matrix(totalled.T.to_csv())
    with pytest.raises(InputError, match=r"column 'lib\.size' holds the totals"):
        matrix(totalled.to_csv())
    assert "total protein" in matrix(frame.rename(columns={"g3": "total protein"}).T.to_csv()).values
    assert "total" in matrix("id,a,b,total\nS1,1,2,3\nS2,2,2,4\n").values


@pytest.mark.parametrize(
    "text",
    [
        "#FID\tIID\tPHENO1\tALLELE_CT\tscore\n1\tS1\t2\t80\t0.5\n2\tS2\t1\t78\t0.7\n",
        "FID IID PAT MAT SEX PHENOTYPE score\n1 S1 0 0 1 -9 0.5\n2 S2 0 0 2 -9 0.7\n",
        "Unnamed: 0,id,score\n0,S1,0.5\n1,S2,0.7\n",
        "...1,id,score\n1,S1,0.5\n2,S2,0.7\n",
    ],
)
def test_other_ids_and_row_numbers_are_no_features(matrix, text):
    assert matrix(text).values.to_dict("list") == {"score": [0.5, 0.7]}


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_a_parquet_duration_is_in_days(table, matrix, tmp_path, unit):
    lengths = pa.array([86_400 * 400, 43_200, None], pa.duration("s")).cast(pa.duration(unit))
    pq.write_table(pa.table({"id": ["S1", "S2", "S3"], "time": lengths}), path := tmp_path / "a.parquet")
    np.testing.assert_array_equal(table(path).numbers("time"), [400, 0.5, np.nan])
    np.testing.assert_array_equal(matrix(path).values["time"], [400, 0.5, np.nan])
    assert table(path).text("time")[0] == "400"


@pytest.mark.parametrize("error", ["#NULL!", "#REF!", "#DIV/0!", "#NAME?", "#WERT!", "#¡VALOR!", "Err:502", "#NV"])
def test_a_spreadsheets_error_is_missing(table, matrix, error):
    text = f"id,arm,x,day\nS1,{error},{error},{error}\nS2,a,2,2020-01-01\n"
    found = table(text)
    for column in (found.text("arm"), found.numbers("x"), found.dates("day")):
        assert column.isna().tolist() == [True, False]
    np.testing.assert_array_equal(matrix(text).values["x"], [np.nan, 2])


@pytest.mark.parametrize(
    ("header", "keys"),
    [
        ("SampleID,OlinkID,Quantified_value", {"value_column": "Quantified_value"}),
        ("patient,OlinkID,NPX", {"sample_column": "patient"}),
        ("who,what,value", LONG),
    ],
)
def test_olinks_verdicts_hold_whatever_the_columns_are_called(matrix, header, keys):
    found = matrix(f"{header},SampleQC\nS1,O1,1,PASS\nS2,O1,9,FAIL\n", **keys)
    np.testing.assert_array_equal(found.values["O1"], [1, np.nan])


PROTEINS = (
    "Protein IDs\tGene names\tFasta headers\tIdentification type S1\tS1\tP77\tTier\n"
    "P1\tTP53\tsp|P1\tBy MS/MS\t1\tpositive\t1\n"
    "\t\t\tBy matching\t2\tnegative\t2\n"
)


def test_only_what_describes_features_is_an_annotation(matrix):
    found = matrix(PROTEINS)
    assert list(found.annotations) == ["Gene names", "Fasta headers"]
    assert list(found.values) == ["P1", "line 3"]
    assert "2 column(s) are not known to describe features" in found.notes
    assert "S1" not in found.notes and "P77" not in found.notes
    assert matrix(PROTEINS, annotation_columns="tier").annotations["Tier"].tolist() == ["1", "2"]
    with pytest.raises(InputError, match="Set `feature_column`"):
        matrix("S1,P77,gene\n1,positive,TP53\n")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.gct", "#1.3\n1\t1\t2\t0\nid\tgene_type\tP77\tS1\ng\tlncRNA\tpositive\t1\n"),
        ("a.txt", "Geneid\tChr\tStart\tEnd\tStrand\tLength\tgene_type\tP77\tS1.bam\ng\t1\t1\t2\t+\t2\tlncRNA\tx\t1\n"),
    ],
)
def test_a_format_does_not_make_a_persons_column_an_annotation(matrix, save, name, text):
    found = matrix(save(text, name)).annotations
    assert "gene_type" in found and "P77" not in found


def test_anndata_keeps_only_the_known_columns_of_var(matrix, tmp_path):
    with h5py.File(path := tmp_path / "a.h5ad", "w") as file:
        file["X"], file["obs/_index"], file["var/_index"] = [[1.0]], ["S1"], ["g"]
        columns = {"gene_ids": ["ENSG1"], "n_counts-P77": [5], "hvg": [True]}
        file["var"].update(columns)
        file["obs"].attrs.update({"_index": "_index", "column-order": []})
        file["var"].attrs.update({"_index": "_index", "column-order": list(columns)})
    assert list(matrix(path).annotations) == ["gene_ids"]
    assert list(matrix(path, annotation_columns="hvg").annotations) == ["gene_ids", "hvg"]
