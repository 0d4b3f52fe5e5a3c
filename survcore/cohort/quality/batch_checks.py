"""How much of an assay follows its batches, and whether the batches follow the outcome or the censoring."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import scipy

from survcore.cohort.assays.batch_effects import explained_by_batch
from survcore.cohort.assays.clean_assay import CleanAssay, in_blocks
from survcore.cohort.quality.cautions import LEVEL, Caution, expected_events
from survcore.estimators.outcome import CENSORED

MOST_FEATURES = 2_000  # spread evenly over the assay
_OUTCOME_LEVEL = 0.05  # lax, since a confounder that is missed costs more than a needless caution
SHARE = "Share of a feature's variance between batches"


class BatchCheck:
    """Among an analysis's samples that have a batch. `follow_up` has their rows, in the assay's order."""

    def __init__(self, name: str, assay: CleanAssay, follow_up: pd.DataFrame, causes: Sequence[str]) -> None:
        self.name = name
        self._settings = assay.settings
        labels = assay.store.batches[assay.samples]
        known = labels != ""
        self._labels = labels[known]
        self._count = len(set(self._labels))
        uncorrected = assay.settings.model_copy(update={"within_batch": "none", "impute": "none"})
        self._assay = CleanAssay(assay.store, uncorrected, follow_up.index[known])
        self.p = {status: log_rank(follow_up[known], status, self._labels) for status in (*causes, CENSORED)}
        self.shares = self._feature_p = np.zeros(0)

    def read_features(self) -> None:
        """This needs a store with every feature's values."""
        assay = self._assay
        rows = np.flatnonzero(assay.included & assay.store.column("left_out").isna().to_numpy())
        if self._count < 2 or not len(rows):
            return
        found = []
        for block in in_blocks(rows[:: math.ceil(len(rows) / MOST_FEATURES)], len(assay.samples)):
            values, verdicts, _ = assay.read(block)
            found.append(explained_by_batch(values[verdicts.kept], self._labels))
        shares, p = np.concatenate(found, axis=1)
        self.shares = shares[np.isfinite(shares)]
        self._feature_p = p[np.isfinite(shares)]

    def notes(self) -> Iterator[str]:
        if self._count < 2:
            yield f"The samples of {self.name} are all in one batch."
            return
        if len(self.shares):
            before = "Before `within_batch`, the" if self._settings.within_batch != "none" else "The"
            yield (
                f"{before} {self._count:,} batches of {self.name} explain {max(0, self.shares.mean()):.0%} of a "
                f"feature's variance on average, beyond chance. Of {len(self.shares):,} features examined, "
                f"{(self._feature_p < LEVEL).mean():.0%} differ between batches at p < {LEVEL:g}."
            )
        tests = [f"{_event(status)} ({_p_text(p)})" for status, p in self.p.items() if np.isfinite(p)]
        following = [_event(status) for status in self._following()]
        verdict = (
            f"They differ in {' and '.join(following)}." if following else "They find no difference, but can miss one."
        )
        yield f"Log-rank tests compare the batches of {self.name} in their rates of {', '.join(tests)}. {verdict}"

    def cautions(self, variables: Sequence[str]) -> Iterator[Caution]:
        """`variables` are those that the analysis adjusts for or stratifies by."""
        causes = [status for status in self._following() if status != CENSORED]
        handled = self._settings.within_batch != "none" or self._settings.batch in variables
        harmless = len(self.shares) and (self._feature_p < LEVEL).mean() < 3 * LEVEL
        if causes and not handled and not harmless:
            message = (
                f"The batches of {self.name} differ in their rate of {' and '.join(causes)}, so any feature that "
                "follows the batch will seem to follow the outcome. Set `within_batch`, or put the batch in `strata`."
            )
            yield Caution("Batch follows the outcome", message)

    def _following(self) -> list[str]:
        return [status for status, p in self.p.items() if p < _OUTCOME_LEVEL]


def log_rank(follow_up: pd.DataFrame, status: str | int, labels: np.ndarray) -> float:
    """Peto's form of the test, Σ (O − E)² / E, which errs towards a large p."""
    event = (follow_up["status"] == status).to_numpy()
    if not event.any():
        return np.nan
    counts = pd.DataFrame({"observed": event, "expected": expected_events(follow_up, event)}).groupby(labels).sum()
    counts = counts[counts["expected"] > 0]
    if len(counts) < 2:
        return np.nan
    chi_square = ((counts["observed"] - counts["expected"]) ** 2 / counts["expected"]).sum()
    return float(scipy.special.chdtrc(len(counts) - 1, chi_square))


def _event(status: str) -> str:
    return "censoring" if status == CENSORED else status


def _p_text(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.2g}"
