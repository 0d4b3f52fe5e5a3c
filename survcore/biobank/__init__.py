"""A seeded biobank in the tables that such a study delivers, with the study file that reads them."""

from pathlib import Path

import numpy as np
import pandas as pd

from survcore.biobank.diseases import DISEASES, disease_list

STUDY = Path(__file__).with_name("study.yaml")
# Per SD of `stroke_driver` and of `death_driver`.
STROKE_RATIO = 1.6
DEATH_RATIO = 2.0
# Per SD of a disease's driver.
DISEASE_RATIO = 1.7
SUBCOHORT_SHARE = 0.125
LINKAGE_ENDS = {"England": "2022-10-31", "Wales": "2018-02-28"}
DEATHS_END = pd.Timestamp("2022-11-30")
STROKES = ["I610", "I619", "I634", "I639", "I64"]
OTHER_CODES = ["C61", "E119", "G459", "H269", "I10", "I219", "I48", "I652", "J189", "K802", "M179"]
YEAR = pd.Timedelta(days=365.25)


def simulate_biobank(size: int = 4000, seed: int = 1) -> dict[str, pd.DataFrame]:
    """Each file by its name."""
    random = np.random.default_rng(seed)
    eid = 1_000_001 + np.arange(size)
    age = random.uniform(40, 70, size)
    recruited = pd.Timestamp("2007-01-01") + pd.to_timedelta(random.integers(0, 1400, size), "D")
    participants = pd.DataFrame(
        {
            "eid": eid,
            "sex": random.choice(["Female", "Male"], size),
            "born": (recruited - age * YEAR).strftime("%Y-%m"),
            "recruited": recruited,
            "country": random.choice(list(LINKAGE_ENDS), size, p=[0.85, 0.15]),
            "height": random.normal(169, 9, size).round(),
            "weight": random.lognormal(4.33, 0.18, size).round(1),
            "smoking": random.choice([0, 1, 2, -3], size, p=[0.54, 0.34, 0.11, 0.01]),
        }
    )
    names = ["stroke_driver", "death_driver", *(f"protein_{number:02d}" for number in range(1, 19))]
    levels = pd.DataFrame(random.standard_normal((size, len(names))), pd.Index(eid, name="eid"), names)

    def waiting(rate: np.ndarray) -> pd.TimedeltaIndex:
        return (random.exponential(1 / rate).clip(max=100) * pd.to_timedelta(np.full(size, YEAR))).ceil("D")

    ageing = np.exp(0.07 * (age - 55))
    died = recruited + waiting(0.005 * ageing * DEATH_RATIO ** levels["death_driver"].to_numpy())

    def onset(rate: float, ratio: np.ndarray) -> pd.DatetimeIndex:
        """Hospital records begin ten years before recruitment, so some cases are prevalent."""
        earlier = recruited - pd.Timedelta(days=3652) + waiting(np.full(size, rate / 3))
        incident = recruited + waiting(rate * ageing * ratio)
        return earlier.where(earlier < recruited, incident)

    stroke = onset(0.006, STROKE_RATIO ** levels["stroke_driver"].to_numpy())
    # A stroke is coded again at its readmission.
    coded = [
        pd.DataFrame({"person": range(size), "admitted": day, "icd10": random.choice(STROKES, size)})
        for day in (stroke, stroke + pd.Timedelta(days=90))
    ]
    for disease in DISEASES.values():
        ratio = DISEASE_RATIO ** levels[disease.driver].to_numpy() if disease.driver else np.ones(size)
        day = onset(disease.rate / 1000, ratio)
        rows = pd.DataFrame({"person": range(size), "admitted": day, "icd10": disease.recorded})
        coded.append(rows[participants["sex"] == disease.sex] if disease.sex else rows)
    ends = np.minimum(died, pd.to_datetime(participants["country"].map(LINKAGE_ENDS))).to_numpy()
    admissions, diagnoses = _hospital(random, eid, coded, ends)
    subcohort = random.permutation(size) < SUBCOHORT_SHARE * size
    participants["subcohort"] = subcohort.astype(int)
    had_stroke = (recruited < stroke) & (stroke <= ends)
    deaths = pd.DataFrame({"eid": eid, "date_of_death": died.strftime("%d/%m/%Y")})[died <= DEATHS_END]
    return {
        "participants.tsv": participants,
        "admissions.tsv": admissions,
        "diagnoses.tsv": diagnoses,
        "deaths.tsv": deaths,
        "proteins.tsv": _long(random, levels),
        "metabolites.tsv": _metabolites(random, levels["stroke_driver"][subcohort | had_stroke]),
        "diseases.tsv": disease_list(),
        "withdrawn.txt": pd.DataFrame({"eid": np.sort(random.choice(eid, 12, replace=False))}),
    }


def _hospital(
    random: np.random.Generator, eid: np.ndarray, coded: list[pd.DataFrame], ends: np.ndarray
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each admission, and one for each code given in it. Unrelated admissions join those in `coded`."""
    person = random.integers(0, len(eid), 4 * len(eid))
    days = pd.Timestamp("1997-01-01") + pd.to_timedelta(random.integers(0, 9500, len(person)), "D")
    unrelated = pd.DataFrame({"person": person, "admitted": days, "icd10": random.choice(OTHER_CODES, len(person))})
    rows = pd.concat([unrelated, *coded])
    rows = rows[rows["admitted"].to_numpy() <= ends[rows["person"]]].sort_values(["person", "admitted"])
    rows = rows.assign(eid=eid[rows["person"]], ins_index=rows.groupby("person").cumcount())
    secondary = rows.sample(frac=0.5, random_state=random).assign(level=2)
    secondary["icd10"] = random.choice(OTHER_CODES, len(secondary))
    diagnoses = pd.concat([rows.assign(level=1), secondary]).sort_values(["eid", "ins_index", "level"])
    admissions = rows[["eid", "ins_index"]].assign(admitted=rows["admitted"].dt.strftime("%d/%m/%Y"))
    return admissions, diagnoses[["eid", "ins_index", "level", "icd10"]]


def _long(random: np.random.Generator, levels: pd.DataFrame) -> pd.DataFrame:
    """A row for each person, visit and protein. One in twenty came back for a second visit."""
    again = levels.sample(frac=0.05, random_state=random)
    visits = {0: levels, 2: again + random.standard_normal(again.shape)}
    table = pd.concat(visits, names=["ins_index"]).rename_axis(columns="protein").stack().round(3)
    return table.reset_index(name="result")[["eid", "ins_index", "protein", "result"]]


def _metabolites(random: np.random.Generator, driver: pd.Series) -> pd.DataFrame:
    """Concentrations in a case-cohort sample. The first follows the protein that drives stroke."""
    names = [f"metabolite_{number:02d}" for number in range(1, 13)]
    logs = pd.DataFrame(random.standard_normal((len(driver), len(names))), driver.index, names)
    logs["metabolite_01"] = 0.8 * driver + 0.6 * logs["metabolite_01"]
    return (2 ** (5 + logs / 2)).round(2).reset_index()
