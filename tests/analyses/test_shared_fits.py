from collections import Counter

import pandas as pd

from survcore.analyses.scan.refit import FEATURE
from survcore.estimators.fit import Fit
from tests.analyses.crossing import Crossed, differences, example_data

SCAN = {"kind": "scan", "assay": "rna", "adjust": ["age", "arm"]}
LATER = ("schoenfeld", "sensitivity", "calibration")


def test_each_leading_model_is_fitted_once(tmp_path, monkeypatch):
    fitted = Counter()
    fit = Fit.__init__

    def counted(self, *arguments):
        fit(self, *arguments)
        if FEATURE in self.design.names:
            values = self.sample.covariates[FEATURE].to_numpy().tobytes()
            fitted[self.model, self.cause, tuple(self.design.names), values] += 1

    monkeypatch.setattr(Fit, "__init__", counted)
    run = Crossed(tmp_path, example_data(), SCAN)
    assert all(len(run[table]) for table in LATER)
    assert set(fitted.values()) == {1}


def test_the_kept_fits_give_what_new_ones_would(tmp_path):
    shared, alone = (Crossed(tmp_path, example_data(), SCAN, {"entry": "entry"}) for _ in range(2))
    alone._made |= {name: shared[name][:0] for name in ("refit_hazards", "refit_influence")}
    assert not differences(*({name: run[name] for name in LATER[1:]} for run in (shared, alone)), rtol=1e-9)


def test_a_named_feature_leaves_what_the_sensitivity_reads_as_it_is(tmp_path):
    data = example_data()
    data["rna"] = pd.concat(
        [data["rna"], *(example_data(seed=seed)["rna"].add_suffix(seed) for seed in (2, 3))], axis=1
    )
    usual = Crossed(tmp_path, data, SCAN)
    last = usual["leading"]["feature"].iloc[-1]
    named = Crossed(tmp_path, data, SCAN | {"examine": [last]})
    assert last in set(named["calibration"]["feature"]) - set(usual["calibration"]["feature"])
    pd.testing.assert_frame_equal(named["refit_influence"], usual["refit_influence"])
