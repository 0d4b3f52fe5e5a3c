"""The kinds of analysis. Each is a package that lists its steps."""

from survcore.analyses import scan

KINDS = {"scan": scan.STEPS}
