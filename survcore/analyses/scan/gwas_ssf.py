"""A scan of genotypes in the GWAS Catalog's summary statistics format, GWAS-SSF 1.1."""

from collections import Counter

import numpy as np
import pandas as pd

from survcore.text import STR

# PLINK numbers X, Y, their shared ends and the mitochondrion from 23 to 26. The format has no number for the ends.
CHROMOSOMES = {str(number): number for number in range(1, 25)}
CHROMOSOMES |= {"X": 23, "XY": 23, "PAR1": 23, "PAR2": 23, "25": 23, "Y": 24, "M": 25, "MT": 25, "26": 25}
NEEDED = ("chromosome", "position", "effect_allele", "other_allele", "effect_allele_frequency")
READ = (*NEEDED, "feature", "scale", "beta", "se", "ci_low", "ci_high", "p", "neg_log10_p", "p_method", "n", "events")
OPTIONAL = ("imputation_quality",)


def ssf_rows(associations: pd.DataFrame, left_out: Counter[str]) -> pd.DataFrame:
    """The rows that the format can hold, for one copy of the effect allele. The others are counted by their reason."""
    rows = associations.reindex(columns=[*READ, *OPTIONAL])
    labels = rows["chromosome"].astype(STR).str.upper().str.removeprefix("CHR").str.lstrip("0")
    effect, other = (rows[name].astype(STR).str.upper() for name in ("effect_allele", "other_allele"))
    beta = rows["beta"] / rows["scale"]
    table = pd.DataFrame(
        {
            "chromosome": labels.map(CHROMOSOMES).astype("Int64"),
            "base_pair_location": rows["position"].astype("Int64"),
            "effect_allele": effect,
            "other_allele": other,
            "hazard_ratio": np.exp(beta),
            "standard_error": rows["se"] / rows["scale"],
            "effect_allele_frequency": rows["effect_allele_frequency"],
            "p_value": _p_values(rows["p"], rows["neg_log10_p"]),
            "ci_upper": rows["ci_high"] ** (1 / rows["scale"]),
            "ci_lower": rows["ci_low"] ** (1 / rows["scale"]),
            "rsid": rows["feature"].str.extract(r"^(rs[0-9]+)(?:$|[:#_])", expand=False),
            "info": pd.to_numeric(rows["imputation_quality"], errors="coerce").astype(float).clip(0, 1),
            "n": rows["n"],
            "events": rows["events"],
            "beta": beta,
            "p_method": rows["p_method"],
        }
    )
    needs = {
        "were not tested": rows["p"].notna() & np.isfinite(table["standard_error"]),
        "have no place on a human chromosome": table["chromosome"].notna() & (table["base_pair_location"] > 0),
        "have alleles other than A, C, G and T": effect.str.fullmatch("[ACGT]+") & other.str.fullmatch("[ACGT]+"),
        "have too few samples for a frequency": table["effect_allele_frequency"].notna(),
    }
    kept = np.ones(len(table), bool)
    for reason, met in needs.items():
        passes = met.fillna(False).to_numpy(bool)
        left_out[reason] += int((kept & ~passes).sum())
        kept &= passes
    return table[kept]


def _p_values(p: pd.Series, neg_log10_p: pd.Series) -> pd.Series:
    """As text, since one that is too small for a float still has its logarithm."""
    texts = p.map("{:.6g}".format).astype(STR)
    tiny = neg_log10_p[np.isfinite(neg_log10_p) & (p < np.finfo(float).tiny)]
    texts[tiny.index] = [f"{10 ** (np.ceil(power) - power):.5f}e-{np.ceil(power):.0f}" for power in tiny]
    return texts
