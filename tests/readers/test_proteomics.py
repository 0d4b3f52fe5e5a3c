"""MaxQuant, SomaScan and Olink's wide export, as text in two locales and as a workbook."""

import numpy as np
import openpyxl
import pytest

from survcore.errors import InputError

NAN = np.nan


@pytest.fixture(params=["tabs", "european", "workbook"])
def saved(request, save, tmp_path):
    def saved(text):
        rows = [[_typed(cell) for cell in line.split("|")] for line in text.strip("\n").split("\n")]
        if request.param == "tabs":
            return save(text.lstrip("\n").replace("|", "\t"))
        if request.param == "european":
            width = max(map(len, rows))
            cells = [[str(c).replace(".", ",") if isinstance(c, float) else f'"{c}"' for c in row] for row in rows]
            return save("".join(";".join(row + [""] * (width - len(row))) + "\r\n" for row in cells))
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(tmp_path / "a.xlsx")
        return tmp_path / "a.xlsx"

    return saved


def _typed(cell):
    try:
        return float(cell) if "." in cell else cell
    except ValueError:
        return cell


def left_out(found):
    pairs = (pair for block in found.blocks for pair in zip(block.features, block.left_out, strict=True))
    return {name: reason for name, reason in pairs if reason}


GROUPS = """
Protein IDs|Gene names|Peptides S1|Intensity|Intensity S1|Intensity S2|LFQ intensity S1|LFQ intensity S2|Only identified by site|Reverse|Potential contaminant|id
P1;P2|A;B|3|30|10|20|1.5|0||||0
P3||3|30|0|30|2.5|3.5|+|||1
REV__P4||3|30|10|20|1|2||+||2
P5;CON__P5|ALB|3|30|10|20|1|2|||+|3
CON__P6|KRT1|3|30|10|20|1|2||||4
"""  # noqa: E501


def test_maxquant(matrix, saved):
    found = matrix(saved(GROUPS))
    np.testing.assert_array_equal(found.values.loc[["S1", "S2"], "P1;P2"], [1.5, NAN])
    assert list(found.annotations) == ["symbol"] and found.annotations["symbol"].iloc[0] == "A;B"
    assert left_out(found) == {
        "P3": "Identified only by a modified site",
        "REV__P4": "A decoy of the database search",
        "P5;CON__P5": "A potential contaminant",
        "CON__P6": "A potential contaminant",
    }
    np.testing.assert_array_equal(matrix(saved(GROUPS), measure="intensity").values["P3"], [NAN, 30])


def test_maxquants_measure_follows_the_names_that_match(matrix):
    text = GROUPS.replace("|", "\t")
    assert matrix(text, ["Intensity S1", "Intensity S2"]).values["P1;P2"].tolist() == [10, 20]
    assert matrix(text.replace("LFQ intensity ", "LFQ.intensity.")).values.loc["S1", "P3"] == 2.5
    with pytest.raises(InputError, match="Set `measure` to 'LFQ intensity', 'Intensity'"):
        matrix(text, measure="iBAQ")


ADAT = """
!Checksum|abc
^HEADER
!Version|1.2
^COL_DATA
!Name|SeqId|Target|EntrezGeneSymbol|Organism|Type|ColCheck
^ROW_DATA
!Name|PlateId|SampleId|SampleType|RowCheck|Visit
^TABLE_BEGIN
|||||SeqId|10000-28|10001-7|2171-12|3000-1|3001-2
|||||Target|c-Raf|ELK1|Spuriomer|Fc_MOUSE|B
|||||EntrezGeneSymbol|RAF1|ELK1
|||||Organism|Human|Human|Human|Mouse|Human
|||||Type|Protein|Protein|Spuriomer|Protein|Protein
|||||ColCheck|PASS|FLAG|PASS|PASS|PASS
PlateId|SampleId|SampleType|RowCheck|Visit
A|S1|Sample|PASS|1||1.5|2.5|3.5|4.5|5.5
A|S2|Calibrator|PASS|||9.5|9.5|9.5|9.5|9.5
B|S2|Sample|FLAG|2||6.5|7.5|8.5|9.5|1.5
B|S9|Buffer||||0.5|0.5|0.5|0.5|0.5
"""


def test_somascan(matrix, saved):
    found = matrix(saved(ADAT), batch="PlateId")
    assert found.values["10000-28"].to_dict() == {"S1": 1.5, "S2": 6.5}
    assert found.annotations.loc["10000-28", ["symbol", "Target"]].tolist() == ["RAF1", "c-Raf"]
    assert left_out(found) == {"2171-12": "A reagent of the type Spuriomer", "3000-1": "Its target is not human"}
    assert "1 calibrator, 1 buffer" in found.notes and "1 sample(s) whose RowCheck is FLAG are kept" in found.notes
    assert found.batches == ["A", "B"]
    strict = matrix(saved(ADAT), qc_warnings="drop")
    assert list(strict.values.index) == ["S1"] and "10001-7" in left_out(strict)
    assert matrix(saved(ADAT), where="Visit == 2").values["3001-2"].to_dict() == {"S2": 1.5}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("^TABLE_BEGIN", "", "no table under"), ("|1.5|2.5", "|2.5", "line 16 has 10 field"), ("|7.5", "|x", "'10001-7'")],
)
def test_a_damaged_adat_is_refused(matrix, old, new, message):
    with pytest.raises(InputError, match=message):
        matrix(ADAT.lstrip().replace(old, new).replace("|", "\t"))


WIDE = """
Study 7|Olink NPX Signature 1.13
NPX data
Panel|Cardio|Cardio|Immune|Immune|Cardio|Immune|Cardio|Immune|Cardio
Assay|IL6|NRP1|IL6|Inc Ctrl 1|Plate ID|Plate ID|QC Warning|QC Warning|QC Deviation from median
Uniprot ID|P05231|O14786|P05231||||||Inc Ctrl
OlinkID|OID1|OID2|OID3

S1|1.5|2.5|3.5|0.1|a|c|Pass|Warning|0.02
S2|4.5|No Data|6.5|0.1|b|c|Pass|Pass|0.01
S3|7.5|8.5|9.5|0.1|b|c|Fail|Pass|0.9
CONTROL|1.1|1.1|1.1|0.1|a|c|Pass|Pass|0.0
CONTROL|1.2|1.2|1.2|0.1|b|c|Pass|Pass|0.0

Assay warning|Warning|Pass|||b
LOD|0.5|0.5|0.5
Missing Data freq.|3%|0%|0%
Normalization|Intensity|Intensity|Intensity
"""


def test_olinks_wide_export(matrix, saved):
    found = matrix(saved(WIDE), batch="Plate ID")
    assert list(found.values) == ["OID1", "OID2", "OID3"] and len(found.values) == 5
    np.testing.assert_array_equal(found.values[:3], [[1.5, 2.5, 3.5], [4.5, NAN, 6.5], [NAN, NAN, 9.5]])
    assert found.annotations.loc["OID3"].tolist() == ["IL6", "P05231", "Immune"]
    assert found.batches[:2] == ["a + c", "b + c"]
    strict = matrix(saved(WIDE), qc_warnings="drop")
    np.testing.assert_array_equal(strict.values[:3], [[1.5, 2.5, NAN], [NAN, NAN, 6.5], [NAN, NAN, 9.5]])


def test_a_sample_below_olinks_limits_is_not_lost(matrix):
    with pytest.raises(InputError, match="line 18 stands below the rows of limits"):
        matrix(WIDE.lstrip().replace("|", "\t") + "S4\t1\t2\t3\n")
