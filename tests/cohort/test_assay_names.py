"""Names that other tools changed, annotations, and the choice of features by them."""

import pandas as pd
import pytest

from survcore.cohort.clinical.id_matching import r_name
from survcore.errors import InputError
from survcore.estimators.alleles import find_features
from survcore.estimators.meta import _named_alike

VALUES = [1.5, 2, 3, 4, 5, 9]
GENE = "ENSG00000141510"


def test_names_change_as_in_r():
    names = ["TCGA-A1-01", "1001", "_a", ".1", ".a", "a b/c", "NA", "é_1"]
    # make.names(c("TCGA-A1-01", "1001", "_a", ".1", ".a", "a b/c", "NA", "é_1"))
    assert list(map(r_name, names)) == ["TCGA.A1.01", "X1001", "X_a", "X.1", ".a", "a.b.c", "NA.", "é_1"]


@pytest.mark.parametrize("ids", [[f"P-{n}" for n in range(6)], list("123456"), ["P1", "P2", "P3", "P4", "P 5", "6"]])
def test_ids_that_r_changed_match_with_a_note(bench, ids):
    bench.clinical(id=ids)
    bench.assay(ids=list(map(r_name, ids))[::-1], x=VALUES[::-1])
    assert bench.block().values["x"].to_dict() == dict(zip(ids, VALUES, strict=True))
    assert "make.names" in bench.check()


@pytest.mark.parametrize("rival", ["P 0", "P.0"])
def test_ids_that_r_makes_alike_are_refused(bench, rival):
    bench.clinical(id=["P-0", rival, "P-2", "P-3", "P-4", "P-5"])
    bench.assay(ids=["P.0", "P.0.1", "P.2", "P.3", "P.4", "P.5"], x=VALUES)
    with pytest.raises(InputError, match=r"gives the name 'P\.0' to each of"):
        bench.block()


def test_features_called_x1_are_no_numbered_samples(bench):
    bench.clinical(id=list("123456"))
    bench.write("rna.csv", id=list("123456"), **{f"X{n}": VALUES for n in range(1, 7)})
    assert bench.block().values["X2"].tolist() == VALUES


def test_ensembl_ids_meet_other_versions_only_one_to_one():
    theirs = pd.Index([f"{GENE}.18", f"{GENE}.18_PAR_Y", "ENSG00000000001.1", "ENSG00000000001.2", "AC1.2"])
    wanted = [f"{GENE}.11", f"{GENE}.11_PAR_Y", "ENSG00000000001.3", "AC1.1"]
    assert find_features(pd.Index(wanted), theirs).tolist() == [0, 1, -1, -1]
    assert find_features(pd.Index([f"{GENE}.11", f"{GENE}.12"]), theirs).tolist() == [-1, -1]
    scans = {"a": pd.DataFrame({"feature": [GENE]}), "b": pd.DataFrame({"feature": [f"{GENE}.2", "x"] * 2})}
    assert _named_alike(scans)["b"]["feature"].tolist() == [GENE, "x"] * 2


def test_a_feature_and_its_partner_are_found_across_versions(bench):
    bench.assay(rows=[(f"{GENE}.11", VALUES)])
    bench.assay("copies", rows=[(f"{GENE}.18", VALUES[::-1])])
    block = bench.block(features=[GENE], feature_adjust=["copies"])
    assert block.adjust[0].to_dict("list") == {f"{GENE}.11": VALUES[::-1]}


@pytest.fixture
def probes(bench):
    bench.assay(rows=[(name, VALUES) for name in ("p1", "p2", "p3", f"{GENE}.4")])
    bench.write(
        "platform.csv",
        **{"Gene Symbol": ["A", "B", "C", "---", "TP53"], "ID": ["p1", "p2", "p2", "p3", GENE]},
        gene_type=["protein_coding", "lncRNA", "lncRNA", "", "protein_coding"],
        chr=["1", "X", "X", "2", "17"],
        score=[0.9, 0.5, 0.5, 0.95, 0.2],
    )
    bench.assays["rna"]["annotations"] = {"path": "platform.csv", "annotation_columns": "score"}
    return bench


def test_annotations_join_by_feature(probes):
    table = probes.block().table
    assert table["symbol"].fillna("").tolist() == ["A", "B;C", "", "TP53"]
    assert table["chromosome"].tolist() == ["1", "X", "2", "17"]
    probes.assay(rows=[("other", VALUES)])
    with pytest.raises(InputError, match="has none of the features, such as 'other'"):
        probes.block()


@pytest.mark.parametrize(
    ("test", "kept"),
    [
        ("gene_type == 'protein_coding'", ["p1", f"{GENE}.4"]),
        ("chromosome != 'X' and score > 0.8", ["p1", "p3"]),
        ("chromosome in [1, 2] or feature == 'p2'", ["p1", "p2", "p3"]),
    ],
)
def test_features_are_chosen_by_annotation(probes, test, kept):
    probes.assays["rna"]["include"] = test
    block = probes.block()
    assert block.kept == kept
    assert set(block.table["reason"].dropna()) == {"Fails the assay's include filter"}


@pytest.mark.parametrize(
    ("test", "message"), [("gene_typ == 'a'", "Did you mean 'gene_type'"), ("score > 5", "no feat")]
)
def test_a_filter_that_cannot_be_meant_is_refused(probes, test, message):
    probes.assays["rna"]["include"] = test
    with pytest.raises(InputError, match=f"assays.rna.include.*{message}"):
        probes.check()


def test_variants_by_filter_quality_and_frequency(bench):
    head = '##fileformat=VCFv4.2\n##contig=<ID=1>\n##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n'
    head += '##FILTER=<ID=q10,Description="">\n##INFO=<ID=R2,Number=1,Type=Float,Description="">\n'
    common, rare = "0/1 0/0 1/1 0/1 0/0 0/1", "1/1 1/1 1/1 1/1 1/1 0/1"
    rows = [
        "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a b c d e f",
        f"1 1 good A T . q10 R2=0.9 GT {common}",
        f"1 1 good A G . PASS R2=0.9 GT {common}",
        f"1 2 failed A G . q10 R2=0.9 GT {common}",
        f"1 3 unsure A G . . R2=0.2 GT {common}",
        f"1 4 rare A G . . R2=0.9 GT {rare}",
    ]
    (bench.folder / "g.vcf").write_text(head + "\n".join(rows).replace(" ", "\t") + "\n")
    bench.assays = {"rna": {"path": "g.vcf"}}
    block = bench.block()
    assert block.kept == ["good", "unsure", "rare"]
    assert block.table.set_index("feature").loc["failed", "reason"] == "Failed the VCF's FILTER (q10)"
    assert block.table.set_index("feature").loc["good", "effect_allele"] == "G"
    test = "imputation_quality > 0.3 and minor_allele_frequency > 0.1"
    bench.assays["rna"] |= {"include": test, "flagged_features": "keep", "repeated_features": "number"}
    assert bench.block().kept == ["good", "good#2", "failed"]


def test_a_file_named_for_someone_who_withdrew_is_refused(bench):
    for sample, value in zip("abcdef", VALUES, strict=True):
        (bench.folder / f"{sample}.counts").write_text(f"g1\t{value}\ng2\t1\n")
    (bench.folder / "withdrawn.txt").write_text("c\n")
    bench.samples["withdrawn"] = "withdrawn.txt"
    bench.assays["rna"]["path"] = "*.counts"
    with pytest.raises(InputError, match=r"1 file\(s\) are named for people who withdrew"):
        bench.check()
    (bench.folder / "c.counts").unlink()
    assert list(bench.block().values.index) == list("abdef")
