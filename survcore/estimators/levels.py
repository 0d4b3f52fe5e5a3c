"""Levels that say only that the value is not known. They are no reference to compare others with."""

import re
from collections.abc import Collection, Sequence

import pandas as pd

_ANYWHERE = "unknown|not (?:reported|known|available|recorded|stated|collected)|(?:do not|don t) know|prefer not to"
_WHOLE = (
    "unk|n d|n k|missing(?: data| value)?|no (?:data|answer|information)|blanks?(?: s)?|pending|declined|refused"
    "|un(?:specified|determined|available|reported|staged|evaluable)|indeterminate|cannot be (?:assessed|determined)"
    "|not (?:applicable|assessed|assessable|evaluated|evaluable|done|tested|performed|determined|specified|given"
    "|provided|documented|answered|asked|allowed to collect)"
)
# A code may come first, as in `9 - Missing`.
_UNKNOWN = re.compile(rf"(?:.* )?(?:{_ANYWHERE})(?: .*)?|(?:\d+ )?(?:{_WHOLE})")


def means_unknown(level: object, levels: Collection[object]) -> bool:
    if level in ("-", "–", "—", "?"):
        return level == "?" or not any("+" in str(other) for other in levels)  # beside a plus, a dash is negative
    words = re.sub(r"[\W_]+", " ", str(level).casefold()).strip()
    return bool(_UNKNOWN.fullmatch(words))


def usual_reference(levels: Sequence[object], values: object) -> int:
    """The place of the first level that is known. The order of a Categorical's `values` was declared, and holds."""
    if isinstance(getattr(values, "dtype", None), pd.CategoricalDtype):
        return 0
    return next((place for place, level in enumerate(levels) if not means_unknown(level, levels)), 0)
