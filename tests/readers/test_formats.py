import sys
from datetime import datetime
from pathlib import Path

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.sparse
from pandas.testing import assert_frame_equal

from survcore.errors import InputError
from survcore.readers import source_files
from survcore.study.sources import MatrixSource

GCT = "#1.3\n2\t2\t1\t1\nid\tpr_gene_id\tS1\tS2\ndose\tna\t10\t20\na\t7\t1\t2\nb\t8\t3\t\n"
GEO = (
    '!Series_title\t"A study"\n\n!Sample_geo_accession\t"S1"\t"S2"\n'
    '!Sample_characteristics_ch1\t"age: 50"\t"sex: F"\n!Sample_characteristics_ch1\t"sex: M"\t""\n'
    '!series_matrix_table_begin\n"ID_REF"\t"S1"\t"S2"\n"a"\t1.5\tnull\n!series_matrix_table_end\n'
)
VCF = (
    '##fileformat=VCFv4.2\n##contig=<ID=1>\n##INFO=<ID=R2,Number=1,Type=Float,Description="">\n'
    '##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n##FORMAT=<ID=DS,Number=A,Type=Float,Description="">\n'
    "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT S1 S2 S3\n"
    "1 10 rs1 C T . . R2=0.9 GT:DS 0/0:0.7 1|1:1.9 ./.:.\n"
    "1 20 . A G,T . . . GT 1/2 2|2 0/.\n"
    "1 30 rs3 A G . . . GT 1 0/1 .\n"
).replace(" ", "\t")


def test_gct_annotations_are_not_data(matrix, save):
    found = matrix(save(GCT, "a.gct.gz"))
    np.testing.assert_array_equal(found.values, [[1, 3], [2, np.nan]])
    assert found.annotations["pr_gene_id"].to_dict() == {"a": "7", "b": "8"}


def test_geo_is_both_an_assay_and_a_table(matrix, table):
    np.testing.assert_array_equal(matrix(GEO).values["a"], [1.5, np.nan])
    assert table(GEO).text("sex").tolist() == ["M", "F"]
    np.testing.assert_array_equal(table(GEO).numbers("age"), [50, np.nan])


def test_geo_fields_may_hold_quotes_but_not_lack_a_sample(table):
    assert table(GEO.replace("sex: F", 'sex: 5" F')).text("sex").tolist() == ["M", '5" F']
    with pytest.raises(InputError, match="line 4 does not have a cell for each of the 2 samples"):
        table(GEO.replace('"age: 50"\t', ""))


def test_a_geo_characteristic_is_not_mixed_with_a_field_of_its_name(table):
    found = table(GEO.replace("sex", "Status").replace("\n\n", '\n!Sample_status\t"Public"\t"Public"\n'))
    assert found.text("status").tolist() == ["M", "F"]
    assert found.text("Sample_status").tolist() == ["Public", "Public"]


@pytest.mark.parametrize("name", ["a.vcf", "a.vcf.gz"])
def test_vcf_gives_copies_of_each_alternative_allele(matrix, save, name):
    found = matrix(save(VCF + "\n", name))
    assert found.genotypes
    assert list(found.values) == ["rs1", "1:20:A:G", "1:20:A:T", "rs3"]
    np.testing.assert_array_equal(found.values, [[0.7, 1, 1, 2], [1.9, 0, 2, 1], [np.nan] * 4])
    assert found.annotations.loc["rs1"].tolist() == ["1", 10, "T", "C", "0.9"]
    np.testing.assert_array_equal(matrix(save(VCF, name), measure="gt").values["rs1"], [0, 2, np.nan])


@pytest.fixture
def bed(save):
    save("f 007 0 0 1 -9\nf 7 0 0 1 -9\nf NA 0 0 1 -9\nf x 0 0 1 -9\n", "a.b.fam")
    save("1\trs1\t0\t10\tA\ta\nX . 0 20 C T\n", "a.b.bim")
    # Two bits a sample, from the low end: 00 two copies of allele 1, 01 missing, 10 one, 11 none.
    return save(bytes([0x6C, 0x1B, 0x01, 0b11_10_01_00, 0b00_00_11_11]), "a.b.bed")


def test_plink_counts_allele_1(matrix, bed):
    found = matrix(bed)
    assert list(found.values.index) == ["007", "7", "NA", "x"]
    np.testing.assert_array_equal(found.values.T, [[2, np.nan, 1, 0], [0, 0, 2, 2]])
    assert found.annotations["effect_allele"].to_dict() == {"rs1": "A", "X:20:T:C": "C"}
    assert [path.name for path in source_files(MatrixSource(path=bed))] == ["a.b.bed", "a.b.bim", "a.b.fam"]


def test_plink_files_must_belong_together(matrix, bed, save):
    save("1 rs1 0 10 A a\n", "a.b.bim")
    with pytest.raises(InputError, match="size of 1 variants"):
        matrix(bed)
    bed.with_suffix(".fam").unlink()
    with pytest.raises(InputError, match=r"a\.b\.fam does not exist"):
        matrix(bed)


@pytest.mark.parametrize("measure", [None, "csr", "csc"])
def test_anndata_layers(matrix, table, small_blocks, frame, tmp_path, measure):
    with h5py.File(tmp_path / "a.h5ad", "w") as file:
        file["X"] = frame.to_numpy()
        for kind in ("csr", "csc"):
            sparse, group = scipy.sparse.coo_array(frame.to_numpy()).asformat(kind), file.create_group(f"layers/{kind}")
            group.update(data=sparse.data, indices=sparse.indices, indptr=sparse.indptr)
            group.attrs.update({"encoding-type": f"{kind}_matrix", "shape": sparse.shape})
        for name, index, columns in (("obs", frame.index, ["arm"]), ("var", frame.columns, [])):
            file[f"{name}/_index"] = list(index)
            file[name].attrs.update({"_index": "_index", "column-order": columns})
        file["obs/arm/categories"], file["obs/arm/codes"] = ["a", "b"], [1, 0, -1] * 20
        file["obs/arm"].attrs["encoding-type"] = "categorical"
    assert_frame_equal(matrix(tmp_path / "a.h5ad", measure=measure).values, frame)
    assert table(tmp_path / "a.h5ad").text("arm")[:3].fillna("").tolist() == ["b", "a", ""]


@pytest.fixture
def workbook(tmp_path):
    def workbook(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "a.xlsx")
        return tmp_path / "a.xlsx"

    return workbook


def test_excel_cells_keep_their_meaning_and_place(table, workbook):
    rows = [[], [None, "Cohort"], [None, "id", "x", "day"], [None, "007", 1.234, datetime(2020, 2, 1)]]
    rows += [[None, 7, "#N/A", "31.12.2021"], [None, 8, 2, None]]
    found = table(workbook(notes=[["Read me"], ["first"]], data=rows))
    assert found.ids("id").tolist() == ["007", "7", "8"]
    np.testing.assert_array_equal(found.numbers("x"), [1.234, np.nan, 2])
    assert found.dates("day").tolist() == [pd.Timestamp("2020-02-01"), pd.Timestamp("2021-12-31"), pd.NaT]
    assert found.place(1, "x") == "a.xlsx, sheet 'data', row 5, column 'x'"


def test_a_merged_cell_holds_for_each_of_its_rows(table, workbook):
    rows = [["Cohort"], ["id", "centre", "dose", "grade"], ["a", "North", 1, 2], ["b", None, "withdrew"]]
    rows += [["c", None, 3, "#REF!"], ["d", "South", 4, 1], [], ["e", None, 5, 3]]
    book = openpyxl.load_workbook(path := workbook(data=[[None, *row] for row in rows]))
    for cells in ("B1:E1", "C3:C5", "D4:E4", "B6:B7", "C6:C7", "H1:H3"):
        book["data"].merge_cells(cells)
    book.save(path)
    found = table(path)
    assert found.ids("id").tolist() == list("abcde")
    assert found.text("centre").fillna("").tolist() == ["North", "North", "North", "South", ""]
    np.testing.assert_array_equal(found.numbers("grade"), [2, np.nan, np.nan, 1, 3])
    assert "row 3: 3 cell(s) are merged over rows" in found.notes[0]
    assert "row 4: 1 cell(s) are merged over columns" in found.notes[1]


def test_the_old_excel_format(table, save):
    """The file holds the cells of the test above, written with xlwt 1.3.0."""
    path = Path(__file__).with_name("old_format.xls")
    found = table(path)
    assert found.ids("id").tolist() == ["007", "7", "8"]
    np.testing.assert_array_equal(found.numbers("x"), [1.234, np.nan, 2])
    assert found.dates("day").tolist() == [pd.Timestamp("2020-02-01"), pd.Timestamp("2021-12-31"), pd.NaT]
    assert found.place(1, "x") == "old_format.xls, sheet 'data', row 5, column 'x'"
    for content in (path.read_bytes()[:1500], b"id\tx\na\t1\n"):  # instruments often call their text .xls
        with pytest.raises(InputError, match=r"a\.xls cannot be read as a workbook.*`format`"):
            table(save(content, "a.xls"))
    assert table(save(content, "a.xls"), format="text").numbers("x").tolist() == [1]


def test_excel_sheets_with_the_same_columns_need_choosing(matrix, workbook):
    path = workbook(old=[["gene", "S1"], ["a", 1]], new=[["gene", "S1"], [datetime(2024, 3, 1), 2]])
    with pytest.raises(InputError, match="Choose one with `sheet`"):
        matrix(path)
    with pytest.raises(InputError, match="Its sheets are 'old', 'new'"):
        matrix(path, sheet="other")
    found = matrix(path, sheet="New")
    assert found.values.to_numpy().tolist() == [[2]]
    assert "look like dates" in found.notes


def test_a_far_cell_in_a_sheet_is_refused_before_it_is_laid_out(table, workbook):
    book = openpyxl.load_workbook(path := workbook(data=[["id", "x"], ["a", 1]]))
    book["data"]["XFD1048576"] = 1
    book.save(path)
    with pytest.raises(InputError, match="limit of 10,000,000 cells"):
        table(path)


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (GCT.rpartition("b\t")[0], "a.gct", "declares 2 features, but the file has 1"),
        ("id\tS1\na\t1\n", "a.gct", "`format: text`"),
        (GEO.removesuffix("!series_matrix_table_end\n"), "a.txt", "ends before"),
        (GEO.replace('"a"\t1.5\tnull\n', ""), "a.txt", "holds no values"),
        (VCF[:-7], "a.vcf", "line 9 lacks"),
        (VCF.replace("1.9", "high"), "a.vcf", "VCF at line 7"),
        (VCF.replace("1.9", ""), "a.vcf", "line 7 lacks"),
        (VCF.replace("\n1\t20", "\n\n1\t20"), "a.vcf", "line 8 is empty"),
        (VCF.replace("0/1", "0/2"), "a.vcf", "ALT does not list"),
        ("not\ta\tfile\n", "a.vcf", "cannot be read as VCF"),
        ("not\ta\tfile\n", "a.xlsx", "cannot be read as a workbook"),
        ("not\ta\tfile\n", "a.h5ad", "cannot be read as AnnData"),
    ],
)
def test_a_damaged_file_is_refused(matrix, save, content, name, message):
    with pytest.raises(InputError, match=message):
        matrix(save(content, name))


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [
        ("a.xlsx", "python_calamine", "excel"),
        ("a.vcf", "cyvcf2", "vcf"),
        ("a.bed", "pgenlib", "plink"),
        ("a.h5ad", "h5py", "anndata"),
    ],
)
def test_an_absent_reader_gives_the_install_command(matrix, save, monkeypatch, name, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf"pip install 'survcore\[{extra}\]'"):
        matrix(save("", name))


@pytest.mark.parametrize(
    "cell",
    [
        "age: 61; event (1: dead, 0: alive): 1; site: lung, left",
        "age:61, event (1: dead, 0: alive): 1, site: lung, left",
        "age=61;event (1: dead, 0: alive)=1;site=lung, left;",
    ],
)
def test_geos_characteristics_may_share_a_cell(table, cell):
    found = table(f'!Series_title\t"A"\n!Sample_geo_accession\t"GSM1"\n!Sample_characteristics_ch1\t"{cell}"\n')
    assert [found.text(name)[0] for name in ("age", "event (1: dead, 0: alive)", "site")] == ["61", "1", "lung, left"]
