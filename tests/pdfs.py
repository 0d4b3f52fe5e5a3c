"""PDFs take half of a report's drawing, so in the tests' own process they are empty unless a test reads them.

A run through the command line, as in the tutorial, always draws them.
"""

from unittest.mock import patch

from survcore.report.drawing import Panel

_DRAWN = Panel.pdf


def empty_pdfs():
    return patch.object(Panel, "pdf", b"")


def real_pdfs():
    return patch.object(Panel, "pdf", _DRAWN)
