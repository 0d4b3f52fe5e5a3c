"""The kinds of analysis. Each is a package that lists its steps."""

from survcore.analyses import joint, model, risk, scan
from survcore.analyses.steps import Step

KINDS = {"scan": scan.STEPS, "model": model.STEPS, "risk": risk.STEPS, "joint": joint.STEPS}

# How a grid puts the analyses of each kind together.
_HITS = ("overview", "hits", "leading")
GRIDS = {
    "scan": Step("grid", "survcore.analyses.grid:run", _HITS, reads=("associations",)),
    "joint": Step("grid", "survcore.analyses.grid:run", _HITS, reads=("associations",)),
    "model": Step("grid", "survcore.analyses.grid:run", _HITS, reads=("coefficients",)),
    "risk": Step("risk_grid", "survcore.analyses.risk.grid:run", ("overview",), reads=("performance", "gain")),
}
