"""Why a variable's cause-specific and subdistribution ratios can tell different stories."""

from typing import Any

import pandas as pd

from survcore.report.formats import ratio_text
from survcore.significance import LEVEL


def disagreement(rows: pd.DataFrame, cause: str, name: str, p: str = "p") -> str:
    """From one variable's rows for every model and cause. Empty unless the two models' conclusions differ."""
    fits = {(row.model, row.cause): row for row in rows[rows["beta"].notna()].itertuples()}
    own = fits.pop(("cause_specific", cause), None)
    incidence = fits.pop(("fine_gray", cause), None)

    def direction(row: Any) -> int:
        if getattr(row, p) < LEVEL:
            return 1 if row.beta > 0 else -1
        return 0

    if own is None or incidence is None or not fits or direction(own) == direction(incidence):
        return ""
    words = {0: "no clear difference in the", 1: "a higher", -1: "a lower"}
    seen = (
        f"The models differ on {name}. It goes with {words[direction(own)]} rate of {cause}, and with "
        f"{words[direction(incidence)]} cumulative incidence."
    )
    # A higher rate of a competing event lowers the incidence, and so pulls the subdistribution ratio down.
    pulling = [row for row in fits.values() if direction(row) * (own.beta - incidence.beta) > 0]
    if not pulling:
        others = "; ".join(f"{row.cause} {ratio_text(row)}" for row in fits.values())
        return (
            f"{seen} No competing event's ratio clearly accounts for this: {others}. Compare the two intervals, "
            "and not their significance."
        )
    rival = min(pulling, key=lambda row: getattr(row, p))
    return (
        f"{seen} The competing event can account for the gap: the rate of {rival.cause} is "
        f"{'higher' if rival.beta > 0 else 'lower'}, by a factor of {ratio_text(rival)}, which leaves "
        f"{'fewer' if rival.beta > 0 else 'more'} at risk of {cause}."
    )
