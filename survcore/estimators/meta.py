"""Combines the scans of independent cohorts."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import bdtrc, chdtrc, ndtri_exp, stdtr

from survcore.arrays import Floats
from survcore.errors import InputError
from survcore.estimators.alleles import ALLELES, COLUMNS, align, find_features, has_alleles
from survcore.estimators.multiplicity import adjust_p, corrections
from survcore.estimators.wald import neg_log10_two_sided, ratio_columns, two_sided
from survcore.significance import FALSE_DISCOVERY_RATE
from survcore.text import STR

KEYS = ["model", "cause", "feature"]
AMBIGUOUS = "Strand-ambiguous"
NOT_POOLED = "Not pooled"


def meta_analysis(scans: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """A row for each model, cause and feature of the associations tables, of which the first is the discovery.

    `beta` to `q` are the fixed effect, and `*_random` DerSimonian and Laird's, tested as Knapp and Hartung do
    but never with a smaller variance. `replication_*` pool the cohorts after the first. A variant's effects
    are those of its effect allele in the first cohort that has it.
    """
    _refuse_unfit(scans)
    scans, variants = _aligned(scans)
    beta, se = _side_by_side(scans)
    weights = np.nan_to_num(1 / se.to_numpy() ** 2)
    values = np.nan_to_num(beta.to_numpy())
    count = (weights > 0).sum(axis=1)
    freedom = np.where(count > 1, count - 1, np.nan)
    fixed, fixed_se, cochran_q = _pooled(values, weights)
    with np.errstate(divide="ignore", invalid="ignore"):
        i2 = np.where(cochran_q > freedom, 1 - freedom / cochran_q, 0)
    random, random_se, tau2 = random_effects(values, weights)
    later, later_se, _ = _pooled(values[:, 1:], weights[:, 1:])
    first = beta.iloc[:, 0].to_numpy()
    first_se = se.iloc[:, 0].to_numpy()
    columns = {
        "cohorts": count,
        "signs": ["".join(row) for row in np.select([weights == 0, values > 0, values < 0], ["?", "+", "-"], "0")],
        "same_sign": pd.Series(np.abs(np.sign(values).sum(axis=1)) == count, dtype="boolean").mask(count < 2).array,
        **ratio_columns(fixed, fixed_se),
        "p": two_sided(fixed / fixed_se),
        "neg_log10_p": neg_log10_two_sided(np.abs(fixed / fixed_se)),
        **{f"{name}_random": column for name, column in ratio_columns(random, random_se, freedom).items()},
        "p_random": 2 * stdtr(freedom, -np.abs(random / random_se)),
        "tau2": tau2,
        "i2": np.where(count > 1, i2, np.nan),
        "heterogeneity": np.where(count > 1, cochran_q, np.nan),
        "heterogeneity_p": chdtrc(freedom, cochran_q),
        "discovery_beta": first,
        "discovery_se": first_se,
        "discovery_q": next(iter(scans.values())).set_index(KEYS)["q"].reindex(beta.index).to_numpy(float),
        "replication_beta": later,
        "replication_se": later_se,
        "replication_p": two_sided(later / later_se),
    }
    table = adjust_p(pd.DataFrame(columns, beta.index).reset_index())
    return table.assign(replicated=_replicated(table)).join(variants, on="feature")


def random_effects(values: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """For each row of estimates and inverse variances: the mean, its standard error, and the variance between them."""
    count = (weights > 0).sum(axis=1)
    freedom = np.where(count > 1, count - 1, np.nan)
    _, fixed_se, cochran_q = _pooled(values, weights)
    with np.errstate(divide="ignore", invalid="ignore"):
        # τ² = (Q - df) / (Σ w - Σ w² / Σ w), and at least 0
        tau2 = np.maximum(cochran_q - freedom, 0) / (weights.sum(axis=1) - (weights**2).sum(axis=1) * fixed_se**2)
    random_weights = np.nan_to_num(weights / (1 + weights * tau2[:, None]))  # 1 / (variance + τ²)
    mean, se, remaining_q = _pooled(values, random_weights)
    knapp_hartung = np.sqrt(np.maximum(remaining_q / freedom, 1))
    return mean, se * knapp_hartung, tau2


def _refuse_unfit(scans: Mapping[str, pd.DataFrame]) -> None:
    if len(scans) < 2:
        raise InputError("A meta-analysis needs the scans of at least two cohorts.")
    for name, scan in scans.items():
        absent = [column for column in (*KEYS, "per", "beta", "se", "q") if column not in scan]
        if absent:
            raise InputError(f"{name} lacks the column {absent[0]!r}. Give a scan's associations table.")
        if "link" in scan and scan["link"].nunique() > 1:
            raise InputError(f"{name} has an α for each of two links. Combine joint scans of a single link.")
        twice = scan.duplicated(KEYS)
        if twice.any():
            raise InputError(f"{name} has the feature {scan['feature'][twice].iloc[0]!r} twice. Keep one row.")


def _aligned(scans: Mapping[str, pd.DataFrame]) -> tuple[dict[str, pd.DataFrame], pd.DataFrame]:
    """The scans with each variant named and signed as in the first that has it, and the variants' alleles and notes."""
    lacking = [name for name, scan in scans.items() if not has_alleles(scan)]
    if len(lacking) == len(scans):
        return _named_alike(scans), pd.DataFrame({"note": pd.Series(dtype=STR)})
    if lacking:
        raise InputError(
            f"{lacking[0]} does not say which alleles it counts, so it cannot be aligned with the others. "
            "Give its assay, or its table, the columns effect_allele and other_allele."
        )
    (first, discovery), *others = scans.items()
    aligned = {first: discovery}
    known = _variants(discovery)
    notes = []
    for name, scan in others:
        theirs = _variants(scan)
        alignment = align(known, theirs)
        found = alignment.rows >= 0
        problems = alignment.problems
        if len(problems) and not found.any():
            raise InputError(
                f"The alleles of no variant of {name} can be aligned. For {problems.index[0]!r}, {problems.iloc[0]}. "
                "Give all the cohorts' alleles as bases on the forward strand."
            )
        names = theirs.index.to_numpy(object, copy=True)
        names[alignment.rows[found]] = known.index[found]
        # A variant that only shares its name with a known one gives no estimate.
        signs = np.where(theirs.index.isin(known.index), np.nan, 1.0)
        signs[alignment.rows[found]] = np.where(alignment.swapped[found], -1, 1)
        rows = theirs.index.get_indexer(scan["feature"])
        aligned[name] = scan.assign(feature=names[rows], beta=scan["beta"] * signs[rows])[~np.isnan(signs[rows])]
        notes.append(f"{NOT_POOLED} with {name}: " + problems + ".")
        notes.append(pd.Series(f"{AMBIGUOUS} (A/T or C/G).", known.index[alignment.ambiguous], STR))
        known = pd.concat([known, theirs[~pd.Index(names).isin(known.index)]])
    noted = pd.concat(notes).rename("note").rename_axis("feature").reset_index().drop_duplicates()
    joined_notes = (noted["note"] + " ").groupby(noted["feature"]).sum().str.strip()
    return aligned, known[ALLELES].assign(note=joined_notes)


def _named_alike(scans: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """The scans with each Ensembl ID in the version of the first that has it."""
    known = pd.Index([], dtype=STR)
    named = {}
    for name, scan in scans.items():
        theirs = pd.Index(scan["feature"].unique())
        rows = find_features(known, theirs)
        renamed = dict(zip(theirs[rows[rows >= 0]], known[rows >= 0], strict=True))
        named[name] = scan.assign(feature=scan["feature"].map(lambda each, to=renamed: to.get(each, each)))
        known = known.append(theirs[~theirs.isin(renamed)])
    return named


def _variants(scan: pd.DataFrame) -> pd.DataFrame:
    return scan.drop_duplicates("feature").set_index("feature").reindex(columns=COLUMNS)


def _side_by_side(scans: Mapping[str, pd.DataFrame]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The estimates and their standard errors, with a column for each cohort, if the scans can be combined."""
    tables: dict[str, pd.DataFrame] = {}
    for name, scan in scans.items():
        table = scan.set_index(KEYS).reindex(columns=["per", "beta", "se", "interaction", "link"])
        table = table.where(table["beta"].notna() & (table["se"] > 0), axis=0)
        twin = next((other for other, known in tables.items() if known.equals(table)), None)
        if twin:
            raise InputError(f"{name} has the same estimates as {twin}. A cohort can count only once.")
        tables[name] = table
    for key in ("interaction", "link"):
        if len({frozenset(table[key].dropna()) for table in tables.values()}) > 1:
            raise InputError(f"The scans test different terms: their `{key}` settings differ. Make them the same.")
    joined = pd.concat(tables, axis=1, sort=False)
    beta, se, per = (joined.xs(column, axis=1, level=1) for column in ("beta", "se", "per"))
    mixed = (per == "sd").any(axis=1) & (per == "unit").any(axis=1)
    if mixed.any():
        feature = per.index[mixed].get_level_values("feature").tolist()[0]
        raise InputError(
            f"{feature!r} is per SD in one cohort and per unit in another ({mixed.sum()} such rows). "
            "Set the assay's `per` to the same in all."
        )
    for name in list(scans)[1:]:
        if not (beta[name].notna() & beta.drop(columns=name).notna().any(axis=1)).any():
            example = ", ".join(map(str, tables[name].index[0])) if len(tables[name]) else "nothing"
            raise InputError(f"{name} shares no model, cause and feature with the others. It has {example}.")
    return beta.astype(float), se.astype(float)


def _pooled(values: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """The weighted mean, its standard error, and Cochran's Q about it."""
    total = np.where(weights.any(axis=1), weights.sum(axis=1), np.nan)
    mean = (weights * values).sum(axis=1) / total
    return mean, total**-0.5, (weights * (values - mean[:, None]) ** 2).sum(axis=1)


def _replicated(table: pd.DataFrame) -> pd.Series:
    """For discoveries that were tested again: whether the one-sided test passes, at the false discovery rate."""
    verdict = pd.Series(pd.NA, table.index, "boolean")
    hits = table[(table["discovery_q"] < FALSE_DISCOVERY_RATE) & table["replication_p"].notna()]
    for _, rows in hits.groupby(["model", "cause"]):
        half = rows["replication_p"].to_numpy() / 2
        one_sided = np.where(rows["discovery_beta"] * rows["replication_beta"] > 0, half, 1 - half)
        verdict[rows.index] = corrections(one_sided)[0] < FALSE_DISCOVERY_RATE
    return verdict


def agreement(combined: pd.DataFrame) -> pd.DataFrame:
    """By model and cause, how the discoveries fared. `sign_p` tests whether signs agree more often than by chance."""
    summary = []
    for (model, cause), rows in combined.groupby(["model", "cause"], sort=False):
        retested = rows[rows["replicated"].notna()]
        agreeing = int((retested["discovery_beta"] * retested["replication_beta"] > 0).sum())
        counts = {
            "shared": int((rows["cohorts"] > 1).sum()),
            "discoveries": int((rows["discovery_q"] < FALSE_DISCOVERY_RATE).sum()),
            "retested": len(retested),
            "same_sign": agreeing,
            "sign_p": bdtrc(agreeing - 1, len(retested), 0.5) if len(retested) else np.nan,
            "replicated": int(retested["replicated"].sum()),
        }
        summary.append({"model": model, "cause": cause, **counts})
    return pd.DataFrame(summary)


def ranked_list(associations: pd.DataFrame) -> pd.Series:
    """For one model and cause: each tested feature's p-value as a normal deviate with the sign of beta, falling."""
    if len(associations.drop_duplicates(["model", "cause"])) > 1:
        raise InputError("A ranked list is for one model and cause. Select their rows first.")
    tested = associations.dropna(subset=["beta", "neg_log10_p"])
    deviate = -ndtri_exp(-np.log(10) * tested["neg_log10_p"].to_numpy(float) - np.log(2))
    scores = pd.Series(np.sign(tested["beta"].to_numpy(float)) * deviate, pd.Index(tested["feature"]), name="score")
    return scores.sort_index().sort_values(ascending=False, kind="stable")
