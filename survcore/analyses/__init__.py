"""The kinds of analysis. Each is a package that lists its steps."""

from survcore.analyses import model, scan

KINDS = {"scan": scan.STEPS, "model": model.STEPS}
