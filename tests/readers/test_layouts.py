import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

from survcore.errors import InputError

WRITERS = {
    "a.csv": lambda frame, path: frame.to_csv(path),
    "a.tsv.gz": lambda frame, path: frame.to_csv(path, sep="\t", na_rep="NA", index_label="sample"),
    "european.csv.xz": lambda frame, path: frame.to_csv(path, sep=";", decimal=",", na_rep="#N/A"),
    "r.txt": lambda frame, path: frame.to_csv(path, sep=" ", na_rep="NA", index_label=False, quoting=2),
    "numbered.csv": lambda frame, path: frame.reset_index().to_csv(path),
    "reversed.csv": lambda frame, path: frame.reset_index()[[*frame, "index"]].to_csv(path, index=False),
    "a.parquet": lambda frame, path: frame.to_parquet(path, row_group_size=25),
    "text.parquet": lambda frame, path: frame.astype(str).reset_index().to_parquet(path),
}
LONG = {"sample_column": "who", "feature_column": "what", "value_column": "value"}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize("samples", [10, 60])
def test_either_orientation_gives_the_same_blocks(matrix, small_blocks, frame, tmp_path, name, turned, samples):
    frame = frame[:samples]
    WRITERS[name](frame.T if turned else frame, tmp_path / name)
    found = matrix(tmp_path / name, list(frame.index[3:]))
    assert_frame_equal(found.values, frame, check_exact=True)
    assert max(block.values.size for block in found.blocks) <= 150


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_long_layout_in_any_row_order(matrix, small_blocks, frame, tmp_path, name):
    long = frame.rename_axis(index="who", columns="what").stack().dropna().rename("value").reset_index()
    WRITERS[name](long.sample(frac=1, random_state=1), tmp_path / name)
    assert_frame_equal(matrix(tmp_path / name, **LONG).values, frame, check_like=True, check_exact=True)


def test_ids_stay_text(matrix):
    ids = ["007", "7", "1e3", "NA"]
    assert matrix("id,x\n007,1\n7,2\n1e3,3\nNA,4\n", ids).values["x"].to_dict() == {"007": 1, "7": 2, "1e3": 3, "NA": 4}


def test_numbered_samples_on_both_sides_need_the_orientation(matrix):
    text, ids = "id,1,2\n1,0.1,0.2\n2,0.3,0.4\n", ["1", "2"]
    with pytest.raises(InputError, match="Set `orientation`"):
        matrix(text, ids)
    assert matrix(text, ids, orientation="samples_in_rows").values.loc["1", "2"] == 0.2
    assert matrix(text, ids, orientation="features_in_rows").values.loc["1", "2"] == 0.3


def test_row_numbers_are_not_taken_for_numbered_samples(matrix):
    ids = ["1", "2", "3"]
    assert matrix(",sample,x\n1,3,0.3\n2,1,0.1\n3,2,0.2\n", ids).values["x"].to_dict() == {"3": 0.3, "1": 0.1, "2": 0.2}
    with pytest.raises(InputError, match="`sample_column`"):
        matrix(",mouse,x\n1,3,0.3\n2,1,0.1\n3,2,0.2\n", ids)


def test_the_studys_samples_may_lie_far_down(matrix):
    assert matrix("name,x\n" + "".join(f"c{i},1\n" for i in range(500)) + "S1,2\n").values.loc["S1", "x"] == 2


def test_a_clinical_table_can_be_an_assay(matrix):
    found = matrix("sex,sample,kappa,empty,day\nF,S1,1.5,,2020-01-01\nM,S2,NA,,2020-01-02\n")
    assert list(found.values) == ["kappa", "empty"]
    assert "'sex', 'day' hold no numbers" in found.notes


def test_annotations_travel_and_other_samples_stay(matrix):
    found = matrix(
        "probe,Hugo_Symbol,Entrez_Gene_Id,Chr,Start,pool,S1,pool\nNA,TP53,7157,17,76,1,2,3\n,MYC,,8,,4,5,6\n"
    )
    assert list(found.values.index) == ["pool (no. 1)", "S1", "pool (no. 3)"]
    assert list(found.values) == ["NA", "MYC"]
    assert found.annotations.loc["NA"].tolist() == ["TP53", "7157", "17", 76]
    assert list(found.annotations) == ["symbol", "Entrez_Gene_Id", "chromosome", "position"]


def test_gene_names_turned_into_dates_are_pointed_out(matrix):
    notes = matrix("gene,S1\n1-Mar,1\nSEPT2,2\n2024-09-02,3\nDec-01,4\n").notes
    assert "3 feature name(s) look like dates: '1-Mar', '2024-09-02', 'Dec-01'" in notes


def test_a_row_without_a_name_is_kept_only_if_it_has_values(matrix):
    assert list(matrix("gene,S1,S2\n,-,-\na,1,2\n,3,4\n").values) == ["a", "line 4"]


def test_a_mixed_column_can_be_ignored(matrix):
    assert list(matrix("id,stage,x\nS1,1,5\nS2,2a,6\n", ignore_columns=["Stage"]).values) == ["x"]


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        ("gene,a,b\ng1,1,2\n", {}, "none of the study's sample IDs.*'a', 'b'.*'g1'"),
        ("id,x\nS1,1\nS1,2\n", {}, "repeats the sample 'S1'"),
        ("gene,S1,S1\ng,1,2\n", {}, "repeats the sample 'S1'"),
        ("id,x\nS1,1\n,2\n", {}, "line 3, column 'id' has no sample ID"),
        ("id,x\nS1,1\nS2,2\nTotal,3\n", {}, "line 4 is a summary row"),
        ("S1,1,2,3,4,5,6\nS2,1,2,3,4,5,6\n", {}, "starts with the sample 'S1'"),
        ("id,x\nS1,a\nS2,b\n", {}, "no numeric feature"),
        ("S1,S2\n1,2\n3,4\n", {}, "no column of feature names"),
        ("gene,S1,S2\ng1,1,2\ng2,3,low\n", {}, "line 3, column 'S2': 'low'"),
        ("id,x\n" + "".join(f"S{i},low\n" for i in range(300)) + "S300,1\n", {}, "line 2, column 'x': 'low'"),
        ("gene,S1,S2\ng1,1,2\ng2,3,4\nTotal,4,6\n", {}, "line 4 holds the totals"),
        ("gene,S1,S2\ng1,1,\ng2,3,4\nMean,2,NA\n", {}, "line 4 holds the totals or means"),
        ("id,x\nS1,1\n", {"measure": "counts"}, "`measure` has no meaning"),
        ("id,x\nS1,1\n", {"sample_column": "id", "orientation": "features_in_rows"}, "`orientation` has no meaning"),
        ("who,what,value\nS1,a,1\n", {"value_column": "value"}, "also needs `sample_column`"),
        ("who,what,value\nS1,a,1\nS1,b,1\nS1,a,2\n", LONG, "line 4 repeats sample 'S1' and feature 'a' of line 2"),
    ],
)
def test_a_doubtful_matrix_is_refused(matrix, small_blocks, text, keys, message):
    with pytest.raises(InputError, match=message):
        matrix(text, **keys)


def test_parquet_types_codes_and_infinity(matrix, tmp_path):
    path = tmp_path / "a.parquet"
    columns = {"eid": [7, 8], "flag": [True, None], "z": np.float32([-99.9, 1]), "log": [-np.inf, 1], "s": ["a", "b"]}
    pd.DataFrame(columns).to_parquet(path)
    with pytest.raises(InputError, match="'log' is -inf in sample '7'"):
        matrix(path, ["7", "8"])
    found = matrix(path, ["7", "8"], missing=[-99.9, "-inf"]).values
    np.testing.assert_array_equal(found, [[1, np.nan, np.nan], [np.nan, 1, 1]])


def test_firehose_needs_a_measure_only_when_it_has_several(matrix):
    text = "Hybridization REF\tS1\tS1\tS2\tS2\ngene\traw\tscaled\traw\tscaled\nA|1\t1\t0.1\t2\t0.2\n"
    with pytest.raises(InputError, match="`measure` to one of 'raw', 'scaled'"):
        matrix(text)
    assert matrix(text, measure="Scaled").values["A|1"].to_dict() == {"S1": 0.1, "S2": 0.2}
    methylation = "Hybridization REF\tS1\tS1\tS2\tS2\nREF\tBeta\tChromosome\tBeta\tChromosome\ncg1\t0.1\t7\t0.2\t7\n"
    found = matrix(methylation)
    assert found.values["cg1"].tolist() == [0.1, 0.2]
    assert found.annotations["chromosome"].tolist() == ["7"]


@pytest.mark.parametrize("file", ["/a/S{}.bam", "S{}_Aligned.sortedByCoord.out.bam", "run/S{}/accepted_hits.bam"])
def test_featurecounts_names_samples_by_their_files(matrix, file):
    header = "\t".join(["Geneid", "Chr", "Start", "End", "Strand", "Length", "gene_name", *map(file.format, (1, 2))])
    found = matrix(f'# Program:featureCounts "-p" "-a"\n{header}\ng\t2;2\t10;30\t20;40\t+;+\t22\tMYC\t5\t6\n')
    assert found.values["g"].to_dict() == {"S1": 5, "S2": 6}
    assert found.annotations.loc["g"].tolist() == ["2", 10, "22", "MYC"]


def test_olink_keeps_one_protein_on_two_panels_apart(matrix):
    rows = ["S1;O1;IL6;1.5;0.1", "S1;O2;IL6;2.5;0.2", "S2;O2;IL6;3.5;0.3", "ctl;O1;IL6;0.1;0", "ctl;O1;IL6;0.2;0"]
    text = "\n".join(["SampleID;OlinkID;Assay;NPX;ExtNPX", *rows])
    found = matrix(text)
    np.testing.assert_array_equal(found.values, [[1.5, 2.5], [np.nan, 3.5], [np.nan, np.nan]])
    assert found.annotations["symbol"].to_dict() == {"O1": "IL6", "O2": "IL6"}
    assert matrix(text, value_column="ExtNPX").values.loc["S2", "O2"] == 0.3


OLINK = """SampleID,OlinkID,AssayType,NPX,AssayQC,Sample QC
S1,O1,assay,1,PASS,PASS
S2,O1,assay,2,PASS,Warning
S3,O1,assay,9,PASS,FAIL
S3,O1,assay,3,NA,PASS
S1,O2,assay,4,WARN,PASS
S1,O3,ext_ctrl,5,PASS,PASS
"""


def test_olink_failures_are_missing_and_warnings_only_on_request(matrix, small_blocks):
    found = matrix(OLINK, qc_warnings="drop")
    assert found.values.stack().dropna().to_dict() == {("S1", "O1"): 1, ("S3", "O1"): 3}  # S3 was run again
    assert list(found.values) == ["O1", "O2", "O3"]
    assert "1 value(s) whose SampleQC is 'Warning' are read as missing. They are of 1 sample(s)" in found.notes
    assert "AssayType is 'ext_ctrl' are read as missing. They are of the feature(s) 'O3'" in found.notes
    found = matrix(OLINK)
    assert "are kept. They are of 1 sample(s). To leave them out, set `qc_warnings: drop`" in found.notes
    assert "S2" not in found.notes and "S3" not in found.notes
    kept = found.values.stack().dropna()
    assert kept.to_dict() == {("S1", "O1"): 1, ("S2", "O1"): 2, ("S3", "O1"): 3, ("S1", "O2"): 4}
    for text in ("SampleID,OlinkID,NPX\nS1,O1,1\n", "id,x\nS1,1\n"):
        with pytest.raises(InputError, match="`qc_warnings` has no meaning"):
            matrix(text, qc_warnings="keep")


def test_parquet_columns_may_share_a_name(matrix, tmp_path):
    columns = [["S1", "S2"], [{"b": 0}] * 2, [1, 2], [3, 4], [5, 6], [7, 8]]
    pq.write_table(pa.table(columns, names=["id", "a", "a.b", "x", "a", "x"]), tmp_path / "a.parquet")
    found = matrix(tmp_path / "a.parquet").values
    assert (list(found), found.loc["S1"].tolist()) == (["a.b", "x", "a", "x"], [1, 3, 5, 7])


@pytest.mark.parametrize("order", [["patient", "protein", "level"], ["level", "protein", "patient"]])
@pytest.mark.parametrize("by", ["patient", "protein"])
def test_a_long_table_of_three_plain_columns_needs_no_keys(matrix, frame, order, by):
    rows = frame.rename_axis(index="patient", columns="protein").stack().rename("level").reset_index()
    found = matrix(rows.sort_values(by)[order].to_csv())
    np.testing.assert_array_equal(found.values.loc[frame.index, frame.columns], frame)


def test_numbered_features_of_a_long_table_are_known_by_their_heading(matrix):
    found = matrix("eid,result,protein_id\n1,0.5,1\n1,0.7,2\n2,3,1\n2,4,2\n", ["1", "2"])
    assert found.values.to_dict("list") == {"1": [0.5, 3], "2": [0.7, 4]}


@pytest.mark.parametrize(
    "text", ["id,sex,crp\nS1,F,1\nS2,M,2\nS3,F,3\nS1,M,4\n", "id,visit,crp\nS1,V1,1\nS1,V2,2\nS2,V1,3\nS2,V2,4\n"]
)
def test_a_repeated_sample_or_visits_make_no_long_table(matrix, text):
    with pytest.raises(InputError, match="repeats the sample"):
        matrix(text)


def test_a_row_of_totals_in_a_traw_file_is_refused(matrix):
    rows = ["CHR SNP (C)M POS COUNTED ALT f_S1 f_S2", "1 a 0 5 A C 1 2", "1 b 0 6 A C 2 2", "Total      3 4"]
    with pytest.raises(InputError, match="line 4 holds the totals"):
        matrix("\n".join(rows).replace(" ", "\t"))
