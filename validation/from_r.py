"""Runs the pairs of calls in docs/choosing.md on one simulated study, and prints each largest relative difference."""

import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import survcore as sc

STUDY, RANDOM = sc.simulate(600, 20), np.random.default_rng(1)
SAMPLES = STUDY.samples.assign(
    entry=STUDY.samples["time"] * RANDOM.uniform(0, 0.5, 600),
    weight=RANDOM.uniform(0.5, 2, 600),
    family=np.arange(600) // 3,
    risk=1 / (1 + np.exp(10 - STUDY.features["relapse_driver"])),
)


def from_r() -> pd.Series:
    with tempfile.TemporaryDirectory() as folder:
        for name, table in {"samples": SAMPLES, "genes": STUDY.features, "visits": STUDY.visits}.items():
            table.to_csv(Path(folder) / f"{name}.csv")
        subprocess.run(["Rscript", Path(__file__).with_suffix(".R"), folder], check=True)
        return pd.read_csv(Path(folder) / "r.csv").groupby("ind", sort=False)["values"].apply(np.array)


def from_survcore() -> dict[str, Any]:
    outcome, terms, stage = sc.Outcome(SAMPLES["time"], SAMPLES["status"]), SAMPLES[["age", "stage"]], SAMPLES["stage"]
    delayed, age = sc.Outcome(SAMPLES["time"], SAMPLES["status"], entry=SAMPLES["entry"]), SAMPLES[["age"]]
    relapse: dict[str, Any] = {"cause": "relapse"}
    cox, fine_gray = sc.cox(outcome, terms, **relapse), sc.fine_gray(outcome, terms, **relapse)
    gene = sc.scan(outcome, STUDY.features, adjust=terms, **relapse).iloc[0]
    survival = sc.kaplan_meier(outcome, horizons=[60]).query("time == 60")
    curve = sc.aalen_johansen(outcome, horizons=[60]).query("time == 60 and cause == 'relapse'")
    scores = sc.validate(outcome, SAMPLES["risk"], horizon=60, **relapse).performance.set_index("metric")
    return {
        "coxph_beta": cox.coefficients["beta"],
        "coxph_se": cox.coefficients["se"],
        "cox.zph_p": cox.ph_test()["p"],
        "concordance": cox.concordance()["c_index"],
        "martingale": cox.martingale_residuals()[:20],
        "basehaz_at_means": cox.baseline()["hazard"].sum(),
        "weighted_se": sc.cox(outcome, terms, weights=SAMPLES["weight"], **relapse).coefficients["se"],
        "clustered_se": sc.cox(outcome, terms, cluster=SAMPLES["family"], **relapse).coefficients["se"],
        "entry_strata_beta": sc.cox(delayed, age, strata=stage, **relapse).coefficients["beta"],
        "rcs_loglik": sc.cox(outcome, age, splines=["age"], **relapse).loglik,
        **{f"scan_{column}": gene[column] for column in ("beta", "p", "p_wald")},
        "survdiff": sc.logrank_test(outcome, stage, **relapse).statistic,
        "kaplan_meier": survival["event_free"],
        "kaplan_meier_low": survival["ci_low"],
        "survfit_cif": curve["cif"],
        **dict.fromkeys(("survfit_se", "cuminc_se"), curve["se"]),
        "tmerge_beta": sc.scan_markers(outcome, STUDY.visits, adjust=age, **relapse)["beta"][0],
        **dict.fromkeys(("crr_beta", "finegray_beta"), fine_gray.coefficients["beta"]),
        **dict.fromkeys(("crr_se", "finegray_se"), fine_gray.coefficients["se"]),
        "crr_risk": sc.risk_model(outcome, terms, model="fine_gray", **relapse).predict(terms[:1], [60]),
        "cengroup_beta": sc.fine_gray(outcome, terms, censoring_groups=stage, **relapse).coefficients["beta"],
        "gray": sc.gray_test(outcome, stage, **relapse).statistic,
        "predictRisk": sc.risk_model(outcome, terms, **relapse).predict(terms, [60]),
        "ate": cox.adjusted("stage", [60], grid=False, constant_ratio=True)[0].query("cause == 'relapse'")["cif"],
        "Score": scores.loc[["auc", "brier"], "estimate"],
        "Score_se": scores.loc[["auc", "brier"], "se"],
        "glmnet": sc.elastic_net(outcome, STUDY.features, adjust=age, penalties=[0.05], **relapse)[
            ["age", "relapse_driver"]
        ],
    }


if __name__ == "__main__":
    ours = from_survcore()
    for name, theirs in from_r().items():
        print(f"{name:<20}{np.abs(np.ravel(ours[name]) / theirs - 1).max():.1e}")
