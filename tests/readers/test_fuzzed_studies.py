"""Each file of a study is damaged in turn, and `check` must accept the study or say what is wrong where."""

import json
import re

import numpy as np
import pytest
from hypothesis import strategies as st

from survcore.cohort.check import check_study
from survcore.errors import InputError
from survcore.readers.gene_sets import read_gene_sets
from survcore.readers.weights import read_weights
from survcore.study.load import parse_study
from survcore.study.sources import TableSource
from tests import genotype_files
from tests.fuzzing import fuzz, mangled

IDS = [f"S{number}" for number in range(1, 13)]
COPIES = np.random.default_rng(1).integers(0, 3, (3, len(IDS))).astype(float)


def table(*rows):
    return "".join(f"{row}\n" for row in rows).replace("|", "\t")


def each_sample(row):
    return [row.format(id=sample, n=number, odd=number % 2) for number, sample in enumerate(IDS, 1)]


ADAT = table(
    *("^HEADER", "!Version|1.2", "^COL_DATA", "!Name|SeqId|Target|Type", "^ROW_DATA", "^TABLE_BEGIN"),
    *("||||SeqId|10-1|20-2", "||||Target|A|B", "||||Type|Protein|Protein", "||||ColCheck|PASS|FLAG"),
    "PlateId|SampleId|SampleType|RowCheck",
    *each_sample("P{odd}|{id}|Sample|PASS||{n}.5|2{n}.25"),
    "P1|C1|Calibrator|PASS||9.5|9.5",
)
OLINK = table(
    *("Study|Olink NPX Signature", "NPX data", "Panel|Cardio|Immune|Cardio|Immune|Cardio|Immune"),
    *("Assay|IL6|NRP1|Plate ID|Plate ID|QC Warning|QC Warning", "Uniprot ID|P05231|O14786", "OlinkID|OID1|OID2", ""),
    *each_sample("{id}|{n}.5|2{n}.25|a|b{odd}|Pass|Warning"),
    *("", "Assay warning|Warning|Pass|a", "LOD|0.5|0.5"),
)
FILES = {
    "samples.tsv": table(
        "id|time|status|age|entered|left", *each_sample("{id}|{n}|{odd}|5{n}|2010-01-{n}|2020-01-{n}")
    ),
    "rna.tsv": table("id|a|b|c", *each_sample("{id}|{n}|{odd}|{odd}{n}")),
    "sets.gmt": table("first|about|a|b", "second||b|c|d"),
    "weights.tsv": table("score|feature|weight", "one|a|0.5", "one|b|-1", "two|c|2"),
    "pgs.txt": table(
        *("###PGS CATALOG SCORING FILE", "#pgs_id=PGS1"),
        "rsID|chr_name|chr_position|effect_allele|other_allele|effect_weight|is_dominant|allelefrequency_effect",
        *("rs10|1|100|G|A|0.5|False|0.3", "|1|200|A|G|-0.25|True|0.4", "rs12|1|300|G||0.1||"),
    ),
    "diseases.tsv": table("name|codes|include|label", "stroke|I60-I64, G45||Stroke", "any|I*|age > 52|"),
    "records.tsv": table("id|code|day", *each_sample("{id}|I6{odd}.{n}|2015-02-{n}")[::2], "S2|G45|2016-03-01"),
    "rows.tsv": table(
        "id|start|stop|ended|dose", *each_sample("{id}|0|{n}|0|1"), *each_sample("{id}|{n}|20|{odd}|{n}")
    ),
    "visits.tsv": table("id|day|level", *each_sample("{id}|0|{n}.5"), *each_sample("{id}|0.5|{odd}")),
    "calls.maf": table(
        *(f"#sequenced_samples: {' '.join(IDS)}", "Hugo_Symbol|Variant_Classification|Tumor_Sample_Barcode|FILTER"),
        *each_sample("G{odd}|Missense_Mutation|{id}|PASS"),
        "G1|Silent|S2|PASS",
    ),
    "proteinGroups.txt": table(
        "|".join(["Protein IDs|Gene names", *each_sample("LFQ intensity {id}"), "Reverse"]),
        "|".join(["P1;P2|A;B", *each_sample("{n}00"), ""]),
        "|".join(["P3|C", *each_sample("{odd}{n}.5"), ""]),
        "|".join(["REV__P4|", *each_sample("{odd}"), "+"]),
    ),
    "plate.adat": ADAT,
    "olink.tsv": OLINK,
    "b.sample": "ID_1 ID_2 missing\n0 0 0\n" + "".join(each_sample("f {id} 0\n")),
    **{f"star/{sample}.tsv": table("N_unmapped|1|1|1", f"a|{sample[1:]}|2|3", "b|40|5|6") for sample in IDS},
}
ENDPOINT = {"time": "time", "status": "status", "censored": 0, "causes": {"death": 1}}
IN_RECORDS = {"origin_date": "entered", "time": "left", "unit": "years"}
RECORDS = {"records": {"hospital": {"path": "records.tsv", "id": "id", "code": "code", "date": "day"}}}


def scanned(path, **keys):
    return {"assays": {"omics": {"path": path, **keys}}}


def derived(path, **keys):
    return {"assays": {"raw": {"path": path}, "omics": {"from": "raw", **keys}}}


# By the file that is damaged, what the study has in place of the usual sections.
STUDIES = {
    "sets.gmt": derived("rna.tsv", sets="sets.gmt"),
    "weights.tsv": derived("rna.tsv", weights="weights.tsv"),
    "pgs.txt": derived("g.bed", weights="pgs.txt"),
    "diseases.tsv": RECORDS
    | {"endpoints": {"e": IN_RECORDS | {"for_each": "diseases.tsv", "first_of": {"ill": {"records": "hospital"}}}}},
    "records.tsv": RECORDS
    | {"endpoints": {"e": IN_RECORDS | {"first_of": {"ill": {"records": "hospital", "codes": "I6"}}}}},
    "samples.tsv": RECORDS
    | {"endpoints": {"e": IN_RECORDS | {"first_of": {"ill": {"records": "hospital", "codes": "I6"}}}}},
    "rows.tsv": {
        "samples": {"path": "rows.tsv", "id": "id"},
        "endpoints": {"e": ENDPOINT | {"interval_start": "start", "time": "stop", "status": "ended"}},
        "analyses": {"main": {"kind": "model", "endpoint": "e", "terms": "dose"}},
    },
    "visits.tsv": {
        "markers": {"labs": {"path": "visits.tsv", "id": "id", "time": "day"}},
        "analyses": {"main": {"kind": "scan", "endpoint": "e", "markers": "labs"}},
    },
    "plate.adat": scanned("plate.adat", batch="PlateId"),
    "olink.tsv": scanned("olink.tsv", batch="Plate ID"),
    **{name: scanned(name) for name in ("calls.maf", "proteinGroups.txt", "v.vcf")},
    **{name: scanned("g.bed") for name in ("g.bim", "g.fam")},
    **{name: scanned("p.pgen") for name in ("p.pvar", "p.psam")},
    "b.sample": scanned("b.bgen"),
    **{name: scanned("star/*.tsv") for name in ("star/S1.tsv", "star/S7.tsv")},
}
USUAL = scanned("rna.tsv") | {
    "samples": {"path": "samples.tsv", "id": "id"},
    "endpoints": {"e": ENDPOINT},
    "analyses": {"main": {"kind": "scan", "endpoint": "e", "assay": "omics", "adjust": "age"}},
}
CELLS = [
    "",
    "NA",
    "0",
    "-1",
    "1.5",
    "1,5",
    "1e999",
    "1e300",
    "9" * 25,
    "x",
    "é",
    "*",
    "-",
    ".",
    "S1",
    "A,C",
    "0001-01-01",
]
PIECES = [*"\t\t\n\n\"'#.,;- ()*^\0", "9"]


@st.composite
def edited(draw, text):
    """As in a spreadsheet: a cell or a column overwritten, or a row or a column deleted or doubled."""
    random = draw(st.randoms(use_true_random=True))
    separator = "\t" if "\t" in text else " "
    rows = [line.split(separator) for line in text.splitlines()]
    row = random.randrange(len(rows))
    column = random.randrange(len(rows[row]))
    cell = random.choice(CELLS)
    edit = random.choice(["cell", "cell", "cell", "below", "row", "column", "end"])
    copies = random.choice([0, 2])
    if edit == "row":
        rows[row : row + 1] = [rows[row]] * copies
    elif edit == "end":
        del rows[row:]
    elif edit == "column":
        rows = [cells[:column] + cells[column : column + 1] * copies + cells[column + 1 :] for cells in rows]
    else:
        for cells in rows[row:] if edit == "below" else [rows[row]]:
            cells[column : column + 1] = [cell]
    return "".join(separator.join(cells) + "\n" for cells in rows)


def write_files(folder):
    (folder / "star").mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text)
    for name in ("g.bed", "p.pgen", "b.bgen", "v.vcf"):
        genotype_files.write(folder / name, COPIES, IDS)
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("study"))


def check(folder, name):
    return check_study(parse_study(json.loads(json.dumps(USUAL | STUDIES[name])), folder))


@pytest.mark.parametrize("name", STUDIES)
def test_the_undamaged_study_is_sound(folder, name):
    assert "samples   12" in check(folder, name)


@fuzz(40, st.sampled_from(list(STUDIES)), st.data())
def test_a_damaged_file_is_read_or_refused_by_name(folder, name, data):
    path = folder / name
    text = path.read_text()
    path.write_text(data.draw(edited(text) | mangled(text, PIECES)))
    try:
        check(folder, name)
    except InputError as error:
        assert all(re.search(r"\w\.[a-z]{3}", problem) for problem in error.problems), error  # a file, or a key
    finally:
        path.write_text(text)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("sets.gmt", "second", '"second', r"sets.gmt, line 2 has a quote"),
        ("pgs.txt", "True", "WAHR", r"line 5, column 'is_dominant': 'wahr' is neither True nor False"),
        ("p.pvar", "\trs11", "", r"cannot be read as PLINK: Fewer tokens than expected on line 4 of p.pvar\. If"),
        ("b.sample", "0 0 0\n", "", r"lacks the second line of a .sample file, which starts with 0. Restore it.$"),
        ("rows.tsv", "dose", "mg", r"There is no column 'dose' in rows.tsv\. Choose"),
    ],
)
def test_a_message_gives_the_cause_and_no_other(tmp_path, name, old, new, message):
    path = write_files(tmp_path) / name
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        check(tmp_path, name)


def test_names_that_look_the_same_are_the_same(tmp_path):
    (tmp_path / "sets.gmt").write_text("set\tna\tcafe\u0301\n", "utf-8")
    assert read_gene_sets(tmp_path / "sets.gmt") == {"set": ["caf\xe9"]}
    (tmp_path / "weights.tsv").write_text(table("score|feature|weight", "LSC17|a|1", "Lsc17|b|2"))
    assert read_weights(TableSource(path=tmp_path / "weights.tsv"))["score"].tolist() == ["LSC17", "LSC17"]
