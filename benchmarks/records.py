"""CPU seconds from a biobank's coded records to a thousand endpoints, beside PyArrow's read of the same text."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.options import Options
from benchmarks.timing import in_own_process, peak_mib, seconds
from survcore.cohort.clinical.samples import SampleTable
from survcore.cohort.endpoints.follow_up import read_follow_up
from survcore.cohort.records.first_records import find_records
from survcore.study.load import parse_study

PEOPLE = {"small": 50_000, "large": 500_000}
RECORDS_EACH, ENDPOINTS, FOLLOWED_UP = 40, 1_000, 50
CATEGORIES = [f"{letter}{number:02d}" for letter in "ABCDEFGHIJKLMNR" for number in range(100)]
LAYOUTS = {
    "one table, by person": {},
    "one table, shuffled": {},
    "dates joined": {"join": [{"path": "admissions.tsv", "id": ["eid", "ins_index"]}]},
}


def endpoints(options: Options) -> Iterator[dict[str, Any]]:
    for size in options.sizes:
        for layout in filter(options.wants, LAYOUTS):
            folder = options.new_folder(f"{size}-{len(layout)}")
            in_own_process(_write, folder, PEOPLE[size], layout, options.seed)
            arrow = in_own_process(_arrow, folder)
            ours = in_own_process(_ours, folder, layout)
            row = {"layout": layout, "records": PEOPLE[size] * RECORDS_EACH, "PyArrow": arrow}
            yield row | {"ours ÷ PyArrow": ours["ours"] / arrow} | ours
            for file in folder.iterdir():
                file.unlink()


def _write(folder: Path, people: int, layout: str, seed: int) -> None:
    """Some codes and some people have far more records than others."""
    random = np.random.default_rng(seed)

    def save(name: str, **columns: Any) -> None:
        options = pyarrow.csv.WriteOptions(delimiter="\t", quoting_style="none", quoting_header="none")
        pyarrow.csv.write_csv(pa.table(columns), folder / name, options)

    def days(first: str, span: int, count: int) -> np.ndarray:
        return np.datetime64(first) + random.integers(0, span, count)

    eid = 1_000_000 + random.permutation(5 * people)[:people]
    died = pa.array(days("2011-01-01", 4300, people), mask=random.random(people) > 0.1)
    save(
        "samples.tsv",
        eid=eid,
        recruited=days("2006-06-01", 1500, people),
        ends=days("2022-10-31", 1, people),
        died=died,
    )

    count = people * RECORDS_EACH
    frailty = random.gamma(1, size=people)
    person = np.repeat(np.arange(people), random.multinomial(count // 4, frailty / frailty.sum()))
    number = np.arange(len(person)) - np.searchsorted(person, person)
    admitted = days("1997-01-01", 9400, len(person))
    codes = pa.array(random.permutation([f"{category}{digit}" for category in CATEGORIES for digit in range(10)]))
    shares = 1 / np.arange(10, len(codes) + 10)
    icd10 = codes.take(random.choice(len(codes), count, p=shares / shares.sum()))
    admission = np.repeat(np.arange(len(person)), 4)
    if "shuffled" in layout:
        random.shuffle(admission)
    if "joined" in layout:
        save("admissions.tsv", eid=eid[person], ins_index=number, admitted=admitted)
        save("diagnoses.tsv", eid=eid[person[admission]], ins_index=number[admission], icd10=icd10)
    else:
        save("diagnoses.tsv", eid=eid[person[admission]], icd10=icd10, admitted=admitted[admission])


def _arrow(folder: Path) -> float:
    one_thread = pyarrow.csv.ReadOptions(use_threads=False)
    tabs = pyarrow.csv.ParseOptions(delimiter="\t")
    return seconds(lambda: [pyarrow.csv.read_csv(file, one_thread, tabs).num_rows for file in folder.iterdir()])


def _ours(folder: Path, layout: str) -> dict[str, float]:
    """The endpoints are ranges of one to three categories, and a single code. Together they take most records."""
    shared = {"origin_date": "recruited", "time": "ends", "unit": "years", "after_gap": "censor"}
    shared |= {"exclude_prevalent": True, "tie_order": ["disease", "death"]}
    diseases = {}
    for number in range(ENDPOINTS):
        first = 3 * number // 2
        last = min(first + number % 3, len(CATEGORIES) - 1)
        codes = [f"{CATEGORIES[first]}-{CATEGORIES[last]}", f"{CATEGORIES[-first]}.9"]
        causes = {"disease": {"records": "hospital", "codes": codes}, "death": {"time": "died"}}
        diseases[f"d{number}"] = shared | {"first_of": causes}
    hospital = {"path": "diagnoses.tsv", "id": "eid", "code": "icd10", "date": "admitted", **LAYOUTS[layout]}
    analysis = {"kind": "model", "endpoint": "d0", "cause": "disease", "terms": "age"}
    sections = {"samples": {"path": "samples.tsv", "id": "eid"}, "records": {"hospital": hospital}}
    study = parse_study(sections | {"endpoints": diseases, "analyses": {"a": analysis}}, folder)

    started = time.process_time()
    table = SampleTable(study.samples)
    searches = [search for endpoint in study.endpoints.values() for search in endpoint.searches.values()]
    found = find_records(study.records, table, searches)
    finding = time.process_time() - started

    everyone = np.ones(len(table), bool)
    chosen = list(study.endpoints.values())[:: ENDPOINTS // FOLLOWED_UP]
    following = seconds(lambda: [read_follow_up(table, each, everyone, found).usable for each in chosen], repeats=1)
    return {
        "ours": finding,
        "peak MiB": peak_mib(),
        "first records": sum(len(first.sample) for first in found.values()),
        "one follow-up, ms": 1000 * following / len(chosen),
    }
