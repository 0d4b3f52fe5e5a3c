"""What an endpoint's codes found in the records."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from survcore.cohort.quality.cautions import Caution
from survcore.cohort.records.code_index import UNDATED
from survcore.cohort.records.first_records import Found
from survcore.study.endpoints import Endpoint
from survcore.study.wording import examples
from survcore.text import STR

_COLUMNS = {"cause": STR, "records": STR, "code": STR, "n": int}


def code_counts(endpoint: Endpoint, found: Found) -> pd.DataFrame:
    """How many samples have each code in each source, at any time."""
    rows = [(cause, *count) for cause, search in endpoint.searches.items() for count in found[search].people]
    return pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)


def record_notes(endpoint: Endpoint, found: Found) -> Iterator[str]:
    for cause, search in endpoint.searches.items():
        first = found[search]
        yield from first.notes
        matching = {code for _, code, count in first.people if count}
        idle = dict.fromkeys(code for _, code, _ in first.people if code not in matching)
        if matching and idle:
            yield f"{cause}: no sample has a record of {examples(idle, 20)}. Check the spelling."
        undated = np.count_nonzero(first.time == UNDATED)
        if undated:
            yield f"{undated:,} sample(s) have records of {cause} only without a date, so their time is missing."


def causes_without_records(endpoint: Endpoint, found: Found) -> Iterator[Caution]:
    for cause, search in endpoint.searches.items():
        if not len(found[search].sample) and cause != endpoint.listed_cause:
            codes = dict.fromkeys(code for _, code, _ in found[search].people)
            message = f"No sample has a record of {examples(codes, 20)}, so nobody has {cause}. Check the codes."
            yield Caution("Codes that match nothing", message)
