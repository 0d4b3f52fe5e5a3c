"""Tells the user why a first run pauses."""

import logging
import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any


def announce_compilation() -> AbstractContextManager[Any]:
    """Say so, once, if numba compiles in the block. It sends no event for a kernel that it loads from disk."""
    if "numba" not in sys.modules:  # the step has no kernels, and should not pay for the import
        return nullcontext()
    from numba.core.event import Listener, install_listener

    class Announcer(Listener):
        announced = False

        def on_start(self, event: Any) -> None:
            if not self.announced:
                logging.getLogger("survcore").warning("Compiling kernels for this machine. Later runs skip this.")
            self.announced = True

        def on_end(self, event: Any) -> None:
            pass

    return install_listener("numba:compile", Announcer())
