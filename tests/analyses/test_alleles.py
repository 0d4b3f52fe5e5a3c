"""One cohort's genotypes, written again with other alleles counted, must give the same results in every format."""

import numpy as np
import pandas as pd
import pytest

import survcore as sc
from survcore.commands.predict import write_predictions
from survcore.commands.replicate import write_replication
from tests.analyses.crossing import Crossed, example_data

DATA = example_data()
IDS = DATA["samples"].index
RANDOM = np.random.default_rng(2)
RELAPSED = (DATA["samples"]["status2"] == "relapse").to_numpy()
# The ID, the counted allele, the other, and the copies. The second variant has no ID.
OWN = [
    (name, *alleles, RANDOM.binomial(2, 0.1 + 0.25 * RELAPSED))
    for name, alleles in (("rs1", "GA"), (".", "TC"), ("rs3", "AT"), ("rs4", "CA"))
]
SWAPPED = [(name, other, counted, 2 - copies) for name, counted, other, copies in OWN[:3]] + OWN[3:]
RISK = {"kind": "risk", "terms": ["age", "dna:rs1"], "models": "cause_specific", "folds": 2}
RISK["signature"] = {"assay": "dna", "inner_folds": 3}
KEYS = ["sample", "predictors", "cause"]


def write(path, variants):
    """In the format of the path's suffix."""
    sites = [(name, str(place), *rest) for place, (name, *rest) in enumerate(variants, 1)]
    named = [(f"1:{at}:{b}:{a}" if name == "." else name, at, a, b, copies) for name, at, a, b, copies in sites]
    match path.suffix:
        case ".vcf":
            rows = [["##fileformat=VCFv4.2"], ["##contig=<ID=1>"]]
            rows += [['##FORMAT=<ID=GT,Number=1,Type=String,Description="">']]
            rows += [["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *IDS]]
            calls = np.array(["0/0", "0/1", "1/1"])
            rows += [["1", at, name, b, a, ".", ".", ".", "GT", *calls[copies]] for name, at, a, b, copies in sites]
        case ".bim":
            rows = [["1", name, "0", at, a, b] for name, at, a, b, _ in sites]
            path.with_suffix(".fam").write_text("".join(f"0 {sample} 0 0 0 -9\n" for sample in IDS))
            codes = np.array([3, 2, 0])[[site[-1] for site in sites]]
            path.with_suffix(".bed").write_bytes(bytes([0x6C, 0x1B, 1, *(codes.reshape(-1, 4) @ [1, 4, 16, 64])]))
        case ".raw":
            rows = [["FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE", *(f"{site[0]}_{site[2]}" for site in named)]]
            rows += [[0, sample, 0, 0, 1, -9, *(site[-1][i] for site in named)] for i, sample in enumerate(IDS)]
        case ".traw":
            rows = [["CHR", "SNP", "(C)M", "POS", "COUNTED", "ALT", *("0_" + IDS)]]
            rows += [[1, name, 0, at, a, b, *copies] for name, at, a, b, copies in named]
        case ".tsv":
            rows = [["ID", "REF", "ALT", *IDS], *([name, b, a, *copies] for name, _, a, b, copies in named)]
        case _:
            rows = [["ID", *IDS], *([name, *copies] for name, *_, copies in named)]
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    return str(path)


def crossed(folder, analysis, **files):
    return Crossed(folder, DATA, analysis, assays={name: {"path": path} for name, path in files.items()})


def validated(folder, **files):
    external = {label: {"samples": "samples.csv", "assays": {"dna": path}} for label, path in files.items()}
    return crossed(folder, RISK | {"external": external}, dna=write(folder / "own.vcf", OWN))


FORMATS = ["vcf", "bim", "raw", "traw", "tsv"]


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    folder = tmp_path_factory.mktemp("alleles")
    run = validated(folder, **{kind: write(folder / f"other.{kind}", SWAPPED) for kind in FORMATS})
    (run.folder / "model.json").write_text(run["model.json"])
    return run


def risks(table):
    return table.set_index(KEYS)["risk"].sort_index()


@pytest.mark.parametrize("kind", FORMATS)
def test_external_cohorts_and_new_samples_get_the_same_risks(done, kind, tmp_path):
    assert done["signature"].query("beta != 0")["feature"].nunique() == 3
    expected = risks(done["predictions"].query("cohort == 'apparent'"))
    np.testing.assert_allclose(risks(done["predictions"].query("cohort == @kind")), expected, rtol=1e-9)
    message = done["checks"].set_index("check")["message"][f"External cohort {kind}"]
    assert "3 variant(s) have their alleles in the other order" in message and "check the strand: 'rs3'." in message
    assert "other." not in message  # a file's name may be a person's
    files = done.folder / "model.json", done.folder / "samples.csv", [str(done.folder.parent / f"other.{kind}")]
    said = write_predictions(*files, [], None, tmp_path / "new.tsv")
    np.testing.assert_allclose(risks(pd.read_csv(tmp_path / "new.tsv", sep="\t")), expected, rtol=1e-9)
    assert "check the strand: 'rs3'." in said[-1]


@pytest.mark.parametrize(
    ("name", "variants", "words"),
    [
        ("a.vcf", [("rs1", "C", "A", OWN[0][3]), *OWN[1:]], "For 'rs1', the alleles are C/A instead of G/A"),
        ("a.txt", OWN, "only one of the cohorts says which allele is counted"),
        ("a.tsv", [("rs1", "A", "G", OWN[0][3] - 9), *OWN[1:]], "not 0 to 2 copies"),
    ],
)
def test_what_cannot_be_aligned_is_refused(done, tmp_path, name, variants, words):
    path = write(tmp_path / name, variants)
    with pytest.raises(sc.InputError, match=words):
        validated(tmp_path, other=path).check()
    with pytest.raises(sc.InputError, match=words):
        write_predictions(done.folder / "model.json", done.folder / "samples.csv", [path], [], None, tmp_path / "n.tsv")


def test_the_library_needs_the_alleles_of_new_genotypes(done, tmp_path):
    model = sc.load_model(done.folder / "model.json")
    names = ["rs1", "1:2:T:C", "rs3", "rs4"]
    copies = pd.DataFrame(np.transpose([row[3] for row in SWAPPED]), IDS, names)
    alleles = pd.DataFrame([row[1:3] for row in SWAPPED], names, ["effect_allele", "other_allele"])
    with pytest.raises(sc.InputError, match="Say which the new values count"):
        model.predict(DATA["samples"], assays={"dna": copies})
    with pytest.warns(UserWarning, match="'rs3'"):
        found = model.predict(DATA["samples"], assays={"dna": copies}, alleles={"dna": alleles})
    np.testing.assert_allclose(risks(found), risks(done["predictions"].query("cohort == 'apparent'")), rtol=1e-9)
    sc.save_model(model.models[1], tmp_path / "model.json", alleles=model.alleles["dna"])
    assert sc.load_model(tmp_path / "model.json").alleles["features"].loc["rs4"].tolist()[:2] == ["C", "A"]


SCAN = {"kind": "scan", "assay": "dna", "models": "cause_specific"}


def test_a_true_effect_replicates_under_the_other_allele(tmp_path):
    for name, variants, include in (("a.vcf", OWN, "site == 'north'"), ("b.bim", SWAPPED, "site == 'south'")):
        table = crossed(tmp_path, SCAN | {"include": include}, dna=write(tmp_path / name, variants))["associations"]
        table.to_parquet(tmp_path / f"{name}.parquet")
    south = (DATA["samples"]["site"] == "south").to_numpy()
    assert table["effect_allele_frequency"][0] == pytest.approx(SWAPPED[0][3][south].mean() / 2)
    said = write_replication([tmp_path / "a.vcf.parquet", tmp_path / "b.bim.parquet"], tmp_path / "both")
    combined = pd.read_parquet(tmp_path / "both/meta_analysis.parquet").query("cause == 'relapse'")
    assert combined["signs"].tolist() == ["++"] * 4
    assert "1 variant(s) are strand-ambiguous: 'rs3'" in said[-1]


def test_a_variant_is_adjusted_for_its_own_partner(tmp_path):
    own = write(tmp_path / "own.vcf", OWN)
    partners = [(*row[:3], np.roll(row[3], 1)) for row in OWN]
    turned = [(name, b, a, 2 - copies) for name, a, b, copies in partners[:3]] + [("rs4", "G", "A", partners[3][3])]
    same, other = (
        crossed(tmp_path, SCAN | {"feature_adjust": "tumour"}, dna=own, tumour=write(tmp_path / name, variants))
        for name, variants in (("same.vcf", partners), ("other.bim", turned))
    )
    np.testing.assert_allclose(other["associations"]["beta"][:3], same["associations"]["beta"][:3], rtol=1e-6)
    assert other["associations"]["beta"][:3].notna().all()
    reasons = other["exclusions"].set_index("id")["reason"].to_dict()
    assert reasons == {"rs4": "Its alleles cannot be aligned with those in assays.tumour"}
