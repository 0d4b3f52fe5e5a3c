"""How often a null study's summary claims a finding: python -m validation.null_studies

Each flaw of `null_cohort` is analysed under default settings. It prints the share of studies with a small q or p in
the tables, and the share whose first screen claims one, and exits non-zero if that passes its limit.
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd
from scipy.stats import binom

from survcore.analyses.checks import CONFOUNDING
from survcore.report.claims import objections
from survcore.significance import FALSE_DISCOVERY_RATE, LEVEL
from tests.analyses.crossing import NAME, Crossed
from validation.null_cohort import ANALYSES, NullCohort

NULL_TERMS = ("histology", "marker", "marker_of_stage")
IN_PROCESS = [name for name in ANALYSES if name not in ("atlas", "grid")]
CLAIMS_LIMIT = 0.1  # two models, or two levels, each have their 5%


def analysed(cohort: NullCohort, name: str, folder: Path) -> Crossed:
    analysis: dict[str, Any] = ANALYSES[name]
    sections = cohort.sections() | {"analyses": {NAME: analysis}}
    assays = {key: assay for key, assay in sections["assays"].items() if key == analysis.get("assay")}
    files = {"samples", "labs", *(assay["path"].removesuffix(".csv") for assay in assays.values())}
    del sections["records"], sections["endpoints"]["diseases"]
    tables = {key: cohort.tables[key] for key in files}
    crossed = Crossed(folder, tables, analysis, {"status": "plain_status"}, **sections | {"assays": assays})
    (crossed.folder / "sets.gmt").write_text(cohort.gene_sets())
    return crossed


def claims(crossed: Crossed) -> dict[str, bool]:
    """Whether the tables have a false hit for the cause of interest, and whether the summary claims it."""
    kind = crossed.study.analyses[NAME].kind
    if kind in ("scan", "joint"):
        summary = crossed["summary"]
        in_tables = is_claimed = summary.loc[summary["cause"] == "relapse", "significant"].any()
    else:
        rows = crossed["coefficients"].query("variable in @NULL_TERMS")
        if kind == "model":
            rows = rows.query("cause == 'relapse' and model == 'cause_specific' and fit == 'multivariable'")
        rows = rows[rows["p_wald"] < LEVEL / (len(crossed["coefficients"]) if kind == "multistate" else 1)]
        in_tables = len(rows) > 0
        is_claimed = (rows["note"] == "").any()
    found = {"in the tables": in_tables, "claimed": False, "without a doubt": False}
    if is_claimed:
        checks = pd.concat([crossed.cohort["cohort_checks"], crossed["checks"]])
        found["claimed"] = not objections(kind, checks[["check", "verdict"]].to_numpy())
        is_doubted = (checks.loc[checks["check"] == CONFOUNDING, "verdict"] == "caution").any()
        found["without a doubt"] = found["claimed"] and not (is_doubted and kind in ("scan", "joint"))
    if getattr(crossed.study.analyses[NAME], "gene_sets", None):
        sets = crossed["gene_sets"].query("cause == 'relapse' and model == 'cause_specific'")
        found["sets claimed"] = ((sets["q"] < FALSE_DISCOVERY_RATE) & (sets["note"] == "")).any()
    return found


def write_study(cohort: NullCohort, folder: Path) -> None:
    """With every analysis, the atlas and the grid too, for `survcore run`."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in cohort.tables.items():
        table.to_csv(folder / f"{name}.csv")
    (folder / "sets.gmt").write_text(cohort.gene_sets())
    (folder / "study.yaml").write_text(json.dumps(cohort.sections() | {"analyses": ANALYSES}, indent=1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=40)
    parser.add_argument("--flaws", nargs="+", choices=IN_PROCESS, default=IN_PROCESS)
    parser.add_argument("--write", type=Path, help="instead, write one study to this folder, to run and to read")
    options = parser.parse_args()
    if options.write:
        write_study(NullCohort(1), options.write)
        return
    rows = []
    for seed in range(options.studies):
        cohort = NullCohort(seed)
        with tempfile.TemporaryDirectory() as folder:
            rows += [{"flaw": name} | claims(analysed(cohort, name, Path(folder))) for name in options.flaws]
    counts = pd.DataFrame(rows).set_index("flaw").astype(float).groupby("flaw", sort=False).sum(min_count=1)
    print(f"Of {options.studies} studies:\n\n{counts.to_markdown(floatfmt='.0f')}")
    most = binom.ppf(0.999, options.studies, CLAIMS_LIMIT)
    failed = (counts.drop(columns=["in the tables", "claimed"]) > most).any(axis=None)
    raise SystemExit("Some null studies claim too much." if failed else 0)


if __name__ == "__main__":
    main()
