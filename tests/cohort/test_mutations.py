"""A mutation list: who is a carrier, who is wild type, and of whom nothing is known."""

import numpy as np
import pytest

from survcore.errors import InputError

HEADER = "Hugo_Symbol\tVariant_Classification\tTumor_Sample_Barcode\n"
ROWS = """TP53 Missense_Mutation a
TP53 Frame_Shift_Del a
TP53 Silent b
KRAS Nonsense_Mutation b
TP53 Splice_Site c
Unknown IGR d
""".replace(" ", "\t")
NAN = np.nan


@pytest.fixture
def read(bench):
    def read(text=HEADER + ROWS, files=None, **keys):
        for name, content in {"m.maf": text, **(files or {})}.items():
            (bench.folder / name).write_text(content)
        bench.assays = {"rna": {"path": "m.maf", "max_missing": 1, "min_carriers": 1, **keys}}
        store = bench.features().assays[0].store
        values = store.read(np.arange(len(store.names)), np.arange(len(store.samples)))
        order = store.samples.argsort()
        spelled = ("".join("-" if np.isnan(v) else str(int(v)) for v in row[order]) for row in values)
        return "".join(store.samples[order]), dict(zip(store.names, spelled, strict=True))

    return read


def test_who_was_sequenced_is_never_guessed(read):
    with pytest.raises(InputError, match="Set `profiled` in"):
        read()
    assert read(profiled="all") == ("abcdef", {"KRAS": "010000", "TP53": "101000"})
    assert read("#version 2.4\n#sequenced_samples: a b c d e\n" + HEADER + ROWS)[0] == "abcde"


@pytest.mark.parametrize(
    "listing",
    [
        "a\nb\nc\ne\n",
        'sample\n"a"\n\nb\nc\ne',
        "cancer_study_identifier: x\ncase_list_description: Sequenced, all\ncase_list_ids: a\tb\tc\te\n",
        "SAMPLE_ID\tmutations\tcna\na\tWXS\tNA\nb\tWXS\tNA\nc\tWXS\tX\ne\tWXS\tX\nf\tNA\tX\n",
    ],
)
def test_a_file_of_the_sequenced(read, listing):
    assert read(files={"p.txt": listing}, profiled="p.txt") == ("abce", {"KRAS": "0100", "TP53": "1010"})


def test_a_table_of_samples_is_not_taken_whole(read):
    files = {"p.csv": "id,sequenced\na,yes\nb,yes\nc,yes\ne,no\n"}
    with pytest.raises(InputError, match="with `where`"):
        read(files=files, profiled="p.csv")
    assert read(files=files, profiled={"path": "p.csv", "id": "id", "where": "sequenced == 'yes'"})[0] == "abc"


def test_variant_classes(read):
    assert read(profiled="all", variant_classes="all")[1]["TP53"] == "111000"
    assert read(profiled="all", variant_classes=["frame shift del"])[1] == {"KRAS": "000000", "TP53": "100000"}
    with pytest.raises(InputError, match="`variant_classes` has 'Missense'"):
        read(profiled="all", variant_classes="Missense")


@pytest.mark.parametrize(
    "panels",
    [
        {"g1.txt": "stable_id: small\ngene_list:\tKRAS\n", "g2.txt": "stable_id: big\ngene_list: TP53\tKRAS\tMYC\n"},
        {"g.txt": "Hugo_Symbol,SEQ_ASSAY_ID,Start\nKRAS,small,1\nKRAS,big,1\nTP53,big,1\nTP53,big,2\nMYC,big,1\n"},
    ],
)
def test_a_gene_outside_a_samples_panel_is_missing(read, panels):
    files = {"p.txt": "SAMPLE_ID\tmutations\na\tbig\nb\tsmall\nc\tsmall\nd\tWXS\ne\tbig\n", **panels}
    expected = {"KRAS": "01000", "TP53": "1--00", "MYC": "0--00"}
    assert read(files=files, profiled="p.txt", panels="g*.txt") == ("abcde", expected)
    with pytest.raises(InputError, match="'big', 'small', whose genes are not known"):
        read(files=files, profiled="p.txt")
    with pytest.raises(InputError, match="gives each sample's"):
        read(files=files, profiled="all", panels="g*.txt")


@pytest.mark.parametrize("listing", ["a\nb\nc\ne\n", "a-01\nb-01\nc-01\ne-01\n", "a-01X\nb-01X\nc-01X\ne-01X\n"])
def test_barcodes_meet_the_sequenced_in_either_spelling(read, listing):
    text = HEADER + ROWS.replace("\n", "-01X\n")
    found = read(text, {"p.txt": listing}, profiled="p.txt", id_pattern="^(.)-01")
    assert found == ("abce", {"KRAS": "0100", "TP53": "1010"})


def test_two_tumours_of_one_patient(read):
    text = HEADER + ROWS.replace("\n", "-01\n") + "KRAS\tMissense_Mutation\ta-06\n"
    with pytest.raises(InputError, match="more than one sample"):
        read(text, profiled="all", id_pattern="^(.)")
    assert read(text, profiled="all", id_pattern="^(.)", repeated_samples="max")[1]["KRAS"] == "110000"


def test_names_that_do_not_match_make_nobody_wild_type(read):
    with pytest.raises(InputError, match="only 0 of its 4 IDs match"):
        read(HEADER + ROWS.replace("\n", "-01\n"), profiled="all")
    with pytest.raises(InputError, match="such as 'C', differ from a sample's ID"):
        read(HEADER + ROWS.replace("\tc\n", "\tC\n"), profiled="all")


def test_a_list_for_each_sample_even_without_rows(read):
    files = {f"{s}.one": HEADER + "".join(r + "\n" for r in ROWS.splitlines() if r.endswith(s)) for s in "abce"}
    assert read(files=files, path="*.one", profiled="all") == ("abcdef", {"TP53": "101000", "KRAS": "010000"})


def test_any_list_of_samples_and_genes(read):
    keys = {"sample_column": "ID", "feature_column": "GENE", "profiled": "all"}
    assert read("ID,GENE,VAF\nb,TET2,0.4\nb,TET2,0.1\nf,TET2,0.2\n", **keys)[1] == {"TET2": "010001"}


def test_a_gene_in_two_spellings_is_one(read):
    text = HEADER + ROWS + "Tp53\tMissense_Mutation\tf\n"
    assert read(text, {"g.txt": "tp53\nkras\n"}, profiled="all", panels="g.txt")[1] == {
        "KRAS": "010000",
        "TP53": "101001",
    }
