"""When a result is called significant, in tables, checks, figures and sentences alike."""

FALSE_DISCOVERY_RATE = 0.05  # for q, among many features
LEVEL = 0.05  # for the p of a single test
CHANGING_LEVEL = 0.01  # for marking one feature's ratio as changing over time

# As the reader sees them.
HIT_TEXT = f"q < {FALSE_DISCOVERY_RATE}"
RATE_TEXT = f"{FALSE_DISCOVERY_RATE:.0%}"
