"""PDFs take half of a report's drawing, so the tests' own process draws them only if a test reads them.

A run through the command line, as in the tutorial, always draws them.
"""

from unittest.mock import patch

from survcore.report.drawing import Panel

_DRAWN = Panel.pdf


def stand_in_pdfs():
    return patch.object(Panel, "pdf", b"Not drawn.")


def real_pdfs():
    return patch.object(Panel, "pdf", _DRAWN)
