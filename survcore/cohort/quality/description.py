"""Tables and notes that describe a cohort's data. They hold no sample IDs."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from survcore.arrays import Positions
from survcore.cohort.assays.clean_assay import CleanAssay
from survcore.cohort.quality.batch_checks import SHARE, BatchCheck
from survcore.estimators.outcome import CENSORED
from survcore.text import STR

_VARIABLES = {"variable": STR, "level": STR, "n": int, "missing": int, "median": float, "q1": float, "q3": float}
_FARTHEST = 1e28  # single precision can still round it to nine places
_QC = {"assay": STR, "measure": STR, "low": float, "high": float, "count": int}
BINS = 30
MOST_NOTES = 8
RELATEDNESS = (
    "No kinship is modelled, and relatives can make p-values too small. They are allowed for only if `cluster` "
    "names their families, or if `include` keeps one of each."
)


def level_counts(values: pd.Series) -> pd.Series | None:
    """How many samples have each level of a factor, or of a 0/1 variable. Other numbers have no levels."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.value_counts(sort=False)
    counts = values.value_counts().sort_index()
    return counts.set_axis(["0", "1"]) if counts.index.tolist() == [0, 1] else None


def describe_variables(frame: pd.DataFrame, missing: Mapping[str, int]) -> pd.DataFrame:
    """A row for each number and each level. `missing` counts the eligible samples that lacked the variable."""
    rows: list[tuple] = []
    for name, values in frame.items():
        gaps = missing.get(name, 0)
        counts = level_counts(values)
        if counts is not None:
            rows += [(name, level, n, gaps, None, None, None) for level, n in counts.items()]
        else:
            rows.append((name, None, values.count(), gaps, *values.quantile([0.5, 0.25, 0.75])))
    return pd.DataFrame(rows, columns=list(_VARIABLES)).astype(_VARIABLES)


def _sample_measures(assay: CleanAssay) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's share of missing values, and its mean value."""
    store = assay.store
    observed = store.measured - store.gaps[assay.samples]
    return store.missing_shares[assay.samples], store.totals[assay.samples] / np.where(observed, observed, np.nan)


def histograms(assays: Mapping[str, CleanAssay], batches: Mapping[str, BatchCheck]) -> pd.DataFrame:
    """How gaps and levels are spread over samples and features, before any cleaning."""
    rows: list[tuple] = []
    for name, assay in assays.items():
        missing, means = _sample_measures(assay)
        in_use = assay.store.column("left_out").isna().to_numpy()
        measures = {
            "Share missing in a sample": missing,
            "Mean value of a sample": means,
            "Share missing in a feature": assay.store.column("missing").to_numpy()[in_use],
            "Mean value of a feature": assay.store.column("mean").to_numpy()[in_use],
        }
        if name in batches and len(batches[name].shares):
            measures[SHARE] = batches[name].shares.clip(0)
        for measure, values in measures.items():
            # Rounding keeps means that differ only by rounding error in one bin.
            finite = values[np.isfinite(values)].clip(-_FARTHEST, _FARTHEST).astype(np.float32).round(9).astype(float)
            varies = not len(finite) or np.ptp(finite) > 0
            bins = BINS if varies else np.repeat(finite[0], 2)  # a constant gets one bin, of no width
            counts, edges = np.histogram(finite, bins)
            rows += [(name, measure, *cells) for cells in zip(edges[:-1], edges[1:], counts, strict=True)]
    return pd.DataFrame(rows, columns=list(_QC)).astype(_QC)


def assay_notes(assay: CleanAssay, rows: Positions) -> list[str]:
    """What looks wrong with the features in use."""
    store = assay.store
    notes = assay.notes(rows)
    found = [*store.notes, *([RELATEDNESS] if store.genotypes else [])]
    counts = notes.value_counts()
    for note, count in counts[:MOST_NOTES].items():
        first = store.names_of(rows[[(notes == note).argmax()]])[0]
        found.append(f"{store.file}, {count} feature(s) such as {first!r}: {note}")
    others = counts[MOST_NOTES:].sum()
    if others:
        found.append(f"{store.file}: {others} more feature(s) may hold other codes; see `note` in the associations.")
    missing, _ = _sample_measures(assay)
    sparse = int((missing > (1 + np.median(missing)) / 2).sum())
    if sparse:
        found.append(
            f"{store.file}: {sparse} sample(s) have under half the usual number of values. "
            f"max_sample_missing in {store.key} can leave them out."
        )
    return found


def tally(status: pd.Series, causes: list[str]) -> str:
    counts = status.value_counts()
    return ", ".join(f"{counts.get(name, 0)} {name}" for name in (CENSORED, *causes))
