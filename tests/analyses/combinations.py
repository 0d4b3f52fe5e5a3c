"""A study for any combination of settings, and the rows of follow-up that it stands for, worked out by hand."""

import json
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from survcore.cohort.check import check_study
from survcore.study.load import load_study
from tests import brute_force, genotype_files
from tests.pipeline.projects import Project

SCANS = ("scan", "variables", "markers", "atlas")
KINDS = (*SCANS, "model", "risk", "joint", "multistate")
# A combination has a kind, and at most one word of each line.
CHOICES = (
    ("records", "rows", "changing_rows", "broken_rows", "after", "after_reset"),
    ("entry", "entry_age"),
    ("start",),
    ("case_cohort", "stratified_case_cohort", "matched"),
    ("drop", "single", "multiple"),
    ("onset", "onset_modifier", "marker"),
    ("censor_at",),
    ("group_by", "group_by_onset"),
    ("score", "gene_set", "genotypes", "polygenic"),
    ("modifier", "splines"),
    ("screen",),
    ("strata",),
    ("weights",),
    ("cluster",),
    ("gaps",),
    ("fine_gray",),
    ("grid",),
)
FEATURE = "rs10"  # the first variant of `genotype_files`, and so the name of what is tested in every assay
NAMES = [FEATURE, "rs11", "rs12"]
VISITS = (0, 6.5, 20.5)
ONSETS = {"transplant": "transplant_day", "moved": "moved_day"}
BY_STATUS = {
    "time": "time",
    "status": "status",
    "censored": "censored",
    "causes": {"relapse": "relapse", "death": "death"},
}
START = 4
HORIZON = 20
KNOTS = (50, 60, 70)
SCREEN = 0.5


def simulated_people(n=300):
    """Whole days, so times are tied. Most reach `remission` first, and death may follow a relapse."""
    random = np.random.default_rng(3)
    people = pd.DataFrame(index=pd.Index([f"s{number:04d}" for number in range(n)], name="sample"))
    for name in NAMES:
        people[name] = random.binomial(2, 0.35, n)
    people["age"] = random.normal(60, 8, n).round(1)
    people["size"] = (people[FEATURE] + random.normal(size=n)).round(2)
    people["arm"] = random.integers(0, 2, n)
    people["site"] = random.choice(["north", "south"], n)
    people["region"] = random.choice(["east", "west", "centre"], n)
    people["weight"] = random.integers(1, 4, n)
    people["family"] = people["region"] + random.integers(0, n // 6, n).astype(str)
    people["member"] = random.binomial(1, 0.6, n)
    effects = "0.6 * rs10 * (1 - arm) + 0.3 * size + 0.03 * (age - 60)"
    rate = 0.014 * np.exp(people.eval(effects))
    relapse = np.ceil(random.exponential(1 / rate))
    death = np.ceil(random.exponential(80, n))
    people["last_seen"] = np.minimum(death, np.ceil(random.uniform(10, 90, n)))
    people["death_day"] = np.where(death == people["last_seen"], death, np.nan)
    people["relapse_day"] = np.where(relapse < people["last_seen"], relapse, np.nan)
    people["time"] = people["relapse_day"].fillna(people["last_seen"])
    ended_by = [people["relapse_day"].notna(), people["death_day"].notna()]
    people["status"] = np.select(ended_by, ["relapse", "death"], "censored")
    for column, mean in {"remission_day": 3, "transplant_day": 40, "moved_day": 90}.items():
        day = np.floor(random.exponential(mean, n)) + 0.25
        people[column] = np.where(day < people["time"], day, np.nan)
    people["entry"] = np.floor(people["time"] * random.uniform(-1, 0.6, n).clip(0))
    people["entry_age"] = random.integers(0, 3, n)
    people["change_day"] = people["entry"] + np.ceil(random.uniform(0, 20, n))
    people["dose"] = random.normal(size=n).round(2)
    people["later_dose"] = random.normal(size=n).round(2)
    for day in VISITS:
        people[f"level_{day}"] = (people["size"] + random.normal(0, 0.5, n)).round(2)
    return people


PEOPLE = simulated_people()


class Combination:
    """`words` has one of KINDS, and some of CHOICES."""

    def __init__(self, words):
        self.words = set(words.split())
        (self.kind,) = self.words & set(KINDS)

    def has(self, *words):
        return not self.words.isdisjoint(words)

    # The study and its files

    def project(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self._samples().to_csv(folder / "samples.csv")
        visits = (PEOPLE[f"level_{day}"].to_frame("level").assign(day=day) for day in VISITS)
        pd.concat(visits).to_csv(folder / "labs.csv")
        PEOPLE["relapse_day"].dropna().to_frame().assign(code="C91.0").to_csv(folder / "hospital.csv")
        (folder / "diseases.csv").write_text("name,codes,include\nall,C91,\nolder,C90-C92,age > 52\n")
        study = {
            "samples": {"path": "samples.csv", "id": "sample", "onsets": ONSETS},
            "records": {"hospital": {"path": "hospital.csv", "id": "sample", "code": "code", "date": "relapse_day"}},
            "endpoints": {"first": self._endpoint()},
            "assays": self._assays(folder),
            "markers": {"labs": {"path": "labs.csv", "id": "sample", "time": "day"}},
            "analyses": {"main": self._analysis()},
        }
        (folder / "study.yaml").write_text(json.dumps(study))
        return Project(folder)

    def spelled_out(self, folder):
        """The same study from plain files: the features as given, and each sample's outcome in three columns."""
        project = self.project(folder)
        self.features.to_csv(folder / "given.csv")
        project.set({"assays": {"omics": {"path": "given.csv", "per": "unit"}}})
        if self.kind in ("atlas", "multistate"):
            return project
        follow_up = self.follow_up
        table = self.people.drop(columns=NAMES).assign(**follow_up)
        table["transplant_day"] += follow_up["shift"]
        table.query("entry < time").to_csv(folder / "samples.csv")
        visits = pd.read_csv(folder / "labs.csv", index_col=0)
        visits["day"] += follow_up["shift"].reindex(visits.index)
        visits.dropna().to_csv(folder / "labs.csv")
        endpoint = BY_STATUS | {"entry": "entry", "horizons": [HORIZON], "start": START if self.has("start") else None}
        project.set({"endpoints.first": endpoint})
        return project

    def _endpoint(self):
        endpoint = {"horizons": [HORIZON]}
        if self.has_rows:
            endpoint |= BY_STATUS | {"interval_start": "begin"}
        else:
            causes = {"relapse": {"time": "relapse_day"}, "death": {"time": "death_day"}}
            if self.has("records", "atlas"):
                causes["relapse"] = {"records": "hospital", "codes": [] if self.kind == "atlas" else "C91"}
            if self.has("after", "after_reset"):
                causes["remission"] = {"time": "remission_day"}
                endpoint |= {"after": "remission", "clock": "reset" if self.has("after_reset") else "origin"}
            endpoint |= {"time": "last_seen", "first_of": causes}
        settings = {
            "atlas": {"for_each": "diseases.csv"},
            "entry": {} if self.has_rows else {"entry": "entry"},
            "entry_age": {"entry_age": "entry_age"},
            "start": {"start": START},
            "censor_at": {"censor_at": "moved"},
        }
        return endpoint | self._chosen(settings)

    def _analysis(self):
        is_scan = self.kind in SCANS
        case_cohort = {"subcohort": "member", "cohort_size": len(PEOPLE), "cases": "relapse"}
        by_region = {"strata": "region", "cohort_size": PEOPLE["region"].value_counts().to_dict()}
        imputing = {"imputations": 5, "auxiliary": "later_dose"}
        settings = {
            "scan": {"assay": "omics"},
            "atlas": {"assay": "omics"},
            "variables": {"variables": ["size", "later_dose"]},
            "markers": {"markers": "labs"},
            "risk": {"folds": 2},
            "joint": {"markers": "labs", "baseline": "weibull", "trajectory": {"random": "intercept"}},
            "multistate": {"cause": None, "transitions": {"start": ["relapse", "death"], "relapse": "death"}},
            "case_cohort": {"design": {"case_cohort": case_cohort}},
            "stratified_case_cohort": {"design": {"case_cohort": case_cohort | by_region}},
            "matched": {"design": {"matched": "set"}},
            "single": {"missing_covariates": "single"},
            "multiple": {"missing_covariates": "multiple", **imputing},
            "modifier": {"interaction": "arm"} if is_scan else {"interactions": [self.tested, "arm"]},
            "onset_modifier": {"interaction": "transplant"}
            if is_scan
            else {"interactions": [self.tested, "transplant"]},
            "splines": {"splines": {"age": KNOTS}},
            "group_by": {"group_by": "arm"},
            "group_by_onset": {"group_by": "transplant"},
            "components": {"principal_components": {"omics": 1}},
            "screen": {"screen": SCREEN},
            "strata": {"strata": "site"},
            "weights": {"weights": "weight"},
            "cluster": {"cluster": "family"},
            "fine_gray": {"models": ["cause_specific", "fine_gray"], "censoring_groups": []},
            "grid": {"grid": {"ties": ["efron", "breslow"]}},
        }
        analysis = {"kind": "scan" if is_scan else self.kind, "endpoint": "first", "cause": "relapse"}
        analysis["models"] = "cause_specific"
        analysis["adjust" if is_scan or self.kind == "joint" else "terms"] = self.covariates
        if is_scan:
            analysis["sensitivity"] = {"top": 1}
        return analysis | self._chosen(settings)

    def _chosen(self, settings):
        return {key: value for word in settings if self.has(word) for key, value in settings[word].items()}

    def _assays(self, folder):
        values = self._measured()
        if self.has("genotypes", "polygenic"):
            path = genotype_files.write(folder / "omics.bed", values.T.to_numpy(), values.index)
        else:
            path = folder / "omics.csv"
            values.to_csv(path)
        if self.has("gene_set"):
            (folder / "sets.gmt").write_text(f"{FEATURE}\tna\trs10\trs11\nother\tna\trs11\trs12\n")
            derived = {"sets": "sets.gmt", "combine": "sum"}
        elif self.has("score", "polygenic"):
            weights = pd.DataFrame({"score": [FEATURE, FEATURE, "other"], "feature": NAMES, "weight": [2, -0.5, 1]})
            if self.has("polygenic"):
                weights = weights.assign(effect_allele="G", other_allele="A")
            weights.to_csv(folder / "weights.csv", index=False)
            derived = {"weights": "weights.csv"}
        else:
            return {"omics": {"path": path.name, "per": "unit"}}
        return {"raw": {"path": path.name}, "omics": {"from": "raw", "per": "unit", **derived}}

    def _measured(self):
        """With `gaps`, some samples have no assay, and others lack the feature."""
        values = PEOPLE[NAMES].astype(float)
        if not self.has("gaps"):
            return values
        if not self.has("score", "gene_set", "polygenic"):
            values.loc[values.index[5::30], FEATURE] = np.nan
        return values.drop(values.index[7::40])

    @cached_property
    def people(self):
        """As they are recorded."""
        people = PEOPLE.copy()
        if self.has("drop", "single", "multiple"):
            people.loc[people.index[::7], "age"] = np.nan
            people.loc[people.index[3::16], "arm"] = np.nan
        for offset, column in enumerate(["site", "weight", "family"] if self.has("gaps") else []):
            people[column] = people[column].drop(people.index[offset::50])
        return people

    def _samples(self):
        table = self.people.drop(columns=NAMES)
        if self.has("matched"):
            table = table.join(self.sets["set"], how="inner")
        if self.has("case_cohort"):  # a stratified sample's table lists the whole cohort
            table = table[(table["member"] == 1) | (table["status"] == "relapse")]
        if not self.has_rows:
            return table
        table = table.assign(begin=table["entry"] if self.has("entry") else 0)
        resumed = table["change_day"] + 2 * self.has("broken_rows")
        split = resumed < table["time"]
        first = table[split].assign(time=lambda rows: rows["change_day"], status="censored")
        second = table[split].assign(begin=resumed[split])
        if self.has("changing_rows"):
            second["dose"] = second["later_dose"]
        return pd.concat([table[~split], first, second])

    @property
    def has_rows(self):
        return self.has("rows", "changing_rows", "broken_rows")

    @property
    def covariates(self):
        further = {"onset": "transplant", "onset_modifier": "transplant", "marker": "labs:level"}
        names = ["age", "arm", *(name for word, name in further.items() if self.has(word))]
        if self.has_rows:
            names.append("dose")
        return names if self.kind in ("scan", "atlas") else [*names, f"omics:{FEATURE}"]

    @property
    def tested(self):
        return {"variables": "size", "markers": "labs:level", "joint": "labs:level"}.get(self.kind, f"omics:{FEATURE}")

    @property
    def modifier(self):
        modifiers = {"onset_modifier": "transplant", "modifier": "arm"}
        return next((name for word, name in modifiers.items() if self.has(word)), None)

    # What the study means. None of this uses survcore.

    @cached_property
    def follow_up(self):
        """Everyone's, on the analysis's clock, which reads `shift` at the recorded time zero."""
        people = self.people
        time = people["time"]
        status = people["status"]
        if self.has("censor_at"):
            status = status.mask(people["moved_day"] < time, "censored")
            time = np.fmin(time, people["moved_day"])
        entry = people["entry"] * self.has("entry")
        shift = people["entry_age"] * self.has("entry_age")
        if self.has("after", "after_reset"):
            entry = np.maximum(entry, people["remission_day"])
            status = status.where(entry.notna())
        if self.has("after_reset"):
            shift = -people["remission_day"]
        entry = entry + shift
        if self.has("start"):
            entry = entry.clip(START)
        return pd.DataFrame({"entry": entry, "time": time + shift, "status": status, "shift": shift})

    @cached_property
    def features(self):
        values = self._measured()
        if self.has("gene_set"):
            return values.eval("rs10 + rs11").to_frame(FEATURE).assign(other=values.eval("rs11 + rs12"))
        if self.has("score", "polygenic"):
            return values.eval("2 * rs10 - 0.5 * rs11").to_frame(FEATURE).assign(other=values["rs12"])
        return values

    @cached_property
    def sets(self):
        """Each relapse, with two controls who were at risk for longer."""
        random = np.random.default_rng(1)
        at_risk = self.follow_up.query("entry < time")
        rows = []
        for number, (case, time) in enumerate(at_risk.query("status == 'relapse'")["time"].items()):
            others = at_risk.index[(at_risk["entry"] < time) & (at_risk["time"] > time)]
            if len(others) >= 2:
                rows.append((case, f"m{number}", "relapse"))
                rows += [(control, f"m{number}", "censored") for control in random.choice(others, 2, replace=False)]
        return pd.DataFrame(rows, columns=["sample", "set", "status"]).set_index("sample")

    def analysed(self, complete):
        """The samples with their outcome, weight and feature. Unless `complete`, their covariates have no gaps."""
        people = self.people.assign(**self.follow_up).query("entry < time")
        values = self.features
        people[f"omics:{FEATURE}"] = values[FEATURE]
        needed = self._chosen({"strata": {"site": 0}, "weights": {"weight": 0}, "cluster": {"family": 0}})
        kept = people[list(needed)].notna().all(axis=1) & people.index.isin(values.index)
        if self.has("drop"):
            kept &= people[["age", "arm"]].notna().all(axis=1)
        if self.kind not in ("scan", "atlas") and not self.has("single", "multiple"):
            kept &= people[f"omics:{FEATURE}"].notna()
        if not self.has("weights"):
            people["weight"] = 1.0
        if self.has("case_cohort", "stratified_case_cohort"):
            people["weight"] = self._sampling_weights(kept)
        people = people[kept & (people["weight"] > 0)]
        if not complete:
            people = people.assign(age=PEOPLE["age"], arm=PEOPLE["arm"])
        people = people.dropna(subset=["age", "arm", f"omics:{FEATURE}"])
        people["baseline"] = people["site"] if self.has("strata") else ""
        if self.has("matched"):
            people = people.drop(columns="status").join(self.sets, how="inner")
            people = people.assign(entry=0.0, time=1.0, baseline=people["set"])
        return people

    def _sampling_weights(self, kept):
        """(cohort − cases) ÷ the subcohort's others, and more if they lose a larger share than the cases do."""
        case = self.follow_up["status"] == "relapse"
        other = ~case & (PEOPLE["member"] == 1)
        region = PEOPLE["region"] if self.has("stratified_case_cohort") else pd.Series("", PEOPLE.index)
        weight = (~case).groupby(region).transform("sum") / other.groupby(region).transform("sum")
        others_kept = region.map(kept[other].groupby(region).mean())
        weight *= kept[case].mean() / others_kept
        return weight.where(other, case.astype(float))

    def rows(self, complete=True):
        """A row for each stretch of follow-up in which nothing changes."""
        people = self.analysed(complete).reset_index()
        stretches = [
            (number, begin, end)
            for number, person in enumerate(people.to_dict("records"))
            for begin, end in pairwise(self._cuts(person))
        ]
        number, begin, end = map(np.array, zip(*stretches, strict=True))
        rows = people.iloc[number].assign(begin=begin, end=end, person=number)
        rows["status"] = rows["status"].where(end == rows["time"], "censored")
        day = begin - rows["shift"]
        rows["transplant"] = (day >= rows["transplant_day"]).astype(float)
        levels = [rows[f"level_{visit}"] for visit in VISITS[::-1]]
        rows["labs:level"] = np.select([day >= visit for visit in VISITS[::-1]], levels)
        resumed = rows["change_day"] + 2 * self.has("broken_rows")
        if self.has("changing_rows"):
            rows["dose"] = rows["dose"].mask(day >= resumed, rows["later_dose"])
        is_split = resumed < PEOPLE["time"][rows["sample"]].to_numpy()
        return rows[~(is_split & (day >= rows["change_day"]) & (day < resumed))]

    def _cuts(self, person):
        days = [*VISITS] * ("labs:level" in (*self.covariates, self.tested))
        days += [person["transplant_day"]] * ("transplant" in self.covariates)
        days += [person["change_day"], person["change_day"] + 2] * self.has("changing_rows", "broken_rows")
        inner = {day + person["shift"] for day in days if person["entry"] < day + person["shift"] < person["time"]}
        return [person["entry"], *sorted(inner), person["time"]]

    def design(self, rows):
        """The tested term comes last."""
        columns = rows[[name for name in self.covariates if name != self.tested]].copy()
        if self.has("splines"):
            first, middle, last = ((rows["age"] - knot).clip(0) ** 3 for knot in KNOTS)
            columns["bend"] = (first - 2 * middle + last) / 400
        columns["tested"] = rows[self.tested]
        if self.modifier:
            columns["product"] = rows[self.tested] * rows[self.modifier]
        return columns

    def expected(self, model="cause_specific", complete=True):
        """The tested term's log ratio and its standard error, by brute force."""
        rows = self.rows(complete)
        data = brute_force.Data(
            time=rows["end"].to_numpy(),
            status=rows["status"].map({"censored": 0, "relapse": 1, "death": 2}).to_numpy(),
            entry=rows["begin"].to_numpy(),
            strata=pd.factorize(rows["baseline"])[0],
            weights=rows["weight"].to_numpy(float),
            cluster=pd.factorize(rows["family" if self.has("cluster") else "person"])[0],
            groups=np.zeros(len(rows)),
        )
        fit = brute_force.Model(data, self.design(rows).to_numpy(float), fine_gray=model == "fine_gray")
        beta = fit.fit()
        sandwich = model == "fine_gray" or self.has("weights", "cluster", "case_cohort", "stratified_case_cohort")
        return beta[-1], np.sqrt(fit.covariance(beta, sandwich)[-1, -1])

    # What survcore finds

    def found(self, project, model="cause_specific"):
        """The tested term's row, per unit. That of a joint model is the Cox model's beside it."""
        name = "main-efron" if self.has("grid") else "main"
        if self.kind in (*SCANS, "joint"):
            table = project.table("associations", name)
            wanted = {"feature": self.tested.split(":")[-1], "model": "joint" if self.kind == "joint" else model}
        else:
            table = project.table("coefficients", name)
            table = table[table["term"].str.contains(self.tested) & table["term"].str.contains(self.modifier or "")]
            wanted = {"fit": "multivariable", "predictors": "clinical", "from": "start", "to": "relapse"}
        for column, value in ({"model": model, "cause": "relapse", "endpoint": "all"} | wanted).items():
            if column in table:
                table = table[table[column] == value]
        assert len(table) == 1, table
        row = table.iloc[0].copy()
        if self.kind == "joint":
            row[["beta", "se"]] = row[["cox_beta", "cox_se"]].to_numpy()
        if self.kind == "variables":
            row[["beta", "se"]] /= row["scale"]
        return row


def check(project):
    return check_study(load_study(project.file))
