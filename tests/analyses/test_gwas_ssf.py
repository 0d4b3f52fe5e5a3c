import hashlib
import json

import numpy as np
import pandas as pd
import pytest
import yaml

from survcore.commands.export import write_gwas_ssf
from survcore.errors import InputError

MANDATORY = "chromosome base_pair_location effect_allele other_allele hazard_ratio standard_error"
MANDATORY += " effect_allele_frequency p_value"


@pytest.fixture
def scan(tmp_path):
    """Per SD, which is half a copy."""
    table = pd.DataFrame(
        {
            "feature": ["rs1:G", "=1+1", "rs3", "rs4", "rs5", "rs6"],
            "chromosome": ["01", "chrX", "26", "2", "2", "scaffold_7"],
            "position": [5, 6, 7, 8, 9, 10],
            "effect_allele": ["g", "TA", "C", "<DEL>", "A", "A"],
            "p": [0.04, 0, 0.5, 0.5, np.nan, 0.5],
            "neg_log10_p": [1.4, 400 - np.log10(2.5), 0.3, 0.3, np.nan, 0.3],
            "imputation_quality": ["0.9", None, "1.02", None, None, None],
        }
    ).assign(other_allele="T", effect_allele_frequency=0.2, scale=0.5, beta=0.1, se=0.05, ci_low=1.0, ci_high=1.2)
    table = table.assign(n=90, events=30, p_method="screen", model="cause_specific", cause="relapse")
    (tmp_path / "gwas").mkdir()
    pd.concat([table.assign(cause="death", beta=-1.0), table]).to_parquet(tmp_path / "gwas/associations.parquet")
    analysis = {"kind": "scan", "assay": "dna", "endpoint": "e", "cause": "relapse", "models": ["cause_specific"]}
    settings = {"study": {}, "analyses": {"gwas": analysis | {"interaction": None, "adjust": ["age"]}}}
    settings["assays"] = {"dna": {"transform": "none"}}
    (tmp_path / "manifest.json").write_text(json.dumps({"settings": settings, "software": {"survcore": "1"}}))
    return tmp_path / "gwas"


@pytest.mark.parametrize("name", ["out.tsv", "out.tsv.gz"])
def test_rows_are_for_one_copy_on_numbered_chromosomes(scan, tmp_path, name):
    said = write_gwas_ssf(scan, "GRCh38", {"cause": None}, tmp_path / name)
    rows = pd.read_csv(tmp_path / name, sep="\t", dtype=str, keep_default_na=False)
    assert list(rows)[:8] == MANDATORY.split()
    assert rows["chromosome"].tolist() == ["1", "23", "25"]
    assert rows["effect_allele"].tolist() == ["G", "TA", "C"]
    assert rows["p_value"].tolist() == ["0.04", "2.50000e-400", "0.5"]
    assert rows["rsid"].tolist() == ["rs1", "#NA", "rs3"]
    assert rows["info"].tolist() == ["0.9", "#NA", "1"]
    numbers = rows.loc[0, ["hazard_ratio", "standard_error", "ci_upper"]].astype(float)
    np.testing.assert_allclose(numbers, [np.exp(0.2), 0.1, 1.44])
    assert sum(line.startswith("Left out: 1 ") for line in said) == 3
    metadata = yaml.safe_load((tmp_path / f"{name}-meta.yaml").read_text())
    assert metadata["data_file_md5sum"] == hashlib.md5((tmp_path / name).read_bytes()).hexdigest()
    assert (metadata["genome_assembly"], metadata["is_sorted"]) == ("GRCh38", True)
    with pytest.raises(InputError, match="exists"):
        write_gwas_ssf(scan, "GRCh38", {}, tmp_path / name)


@pytest.mark.parametrize(
    ("chosen", "message"), [({"cause": "stroke"}, "--cause 'death', 'relapse'"), ({"endpoint": "e"}, "one endpoint")]
)
def test_a_fit_that_the_scan_lacks_writes_nothing(scan, tmp_path, chosen, message):
    with pytest.raises(InputError, match=message):
        write_gwas_ssf(scan, "GRCh38", chosen, tmp_path / "new/out.tsv")
    assert not list(tmp_path.glob("new/*"))


def test_matched_sets_give_odds_ratios(scan, tmp_path):
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    manifest["settings"]["analyses"]["gwas"]["design"] = {"matched": "set"}
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    said = write_gwas_ssf(scan, "GRCh38", {}, tmp_path / "out.tsv")
    assert list(pd.read_csv(tmp_path / "out.tsv", sep="\t"))[4] == "odds_ratio"
    assert "hazard" not in said[0]


def test_an_atlas_is_exported_an_endpoint_at_a_time(scan, tmp_path):
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    manifest["settings"]["analyses"]["gwas"]["kind"] = "atlas"
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    table = pd.read_parquet(scan / "associations.parquet")
    both = pd.concat([table.assign(endpoint="gout", beta=0.5), table.assign(endpoint="stroke")])
    both.to_parquet(scan / "associations.parquet")
    with pytest.raises(InputError, match="Choose one with --endpoint"):
        write_gwas_ssf(scan, "GRCh38", {}, tmp_path / "out.tsv")
    said = write_gwas_ssf(scan, "GRCh38", {"endpoint": "gout"}, tmp_path / "out.tsv")
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out.tsv", sep="\t")["hazard_ratio"], [np.e] * 3)
    assert "gout: relapse" in said[0]
