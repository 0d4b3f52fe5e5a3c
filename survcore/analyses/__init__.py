"""The kinds of analysis. Each is a package that lists its steps."""

from survcore.analyses import joint, model, risk, scan

KINDS = {"scan": scan.STEPS, "model": model.STEPS, "risk": risk.STEPS, "joint": joint.STEPS}
