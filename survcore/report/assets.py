"""The page's scripts, and the policy that lets the browser run those and fetch nothing."""

import hashlib
import re
from base64 import b64encode
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path

from survcore.significance import CHANGING_LEVEL, FALSE_DISCOVERY_RATE

CONSTANTS = f"const FALSE_DISCOVERY_RATE = {FALSE_DISCOVERY_RATE};\nconst CHANGING_LEVEL = {CHANGING_LEVEL};"
OURS = ("formats", "tables", "feature", "heat_map", "page")  # joined into one module


def scripts(with_tables: bool) -> list[str]:
    """DataTables comes from the itables package, with the licence notices that end its bundle."""
    folder = files("survcore.report").joinpath("templates")
    ours = "\n".join([CONSTANTS, *(folder.joinpath(f"{name}.js").read_text(encoding="utf-8") for name in OURS)])
    if not with_tables:
        return [ours]
    package = distribution("itables")
    bundle = Path(str(package.locate_file("itables/html/dt_bundle.js"))).read_text(encoding="utf-8")
    licence = f"/*! The itables bundle of DataTables and jQuery.\n{package.read_text('licenses/LICENSE')}*/\n"
    # The HTML standard's way to keep such text from ending a script element.
    return [licence + re.sub(r"<(?=!--|/?script)", r"\\x3C", bundle, flags=re.IGNORECASE), ours]


def security_policy(allowed: list[str]) -> str:
    hashes = " ".join(f"'sha256-{b64encode(hashlib.sha256(text.encode()).digest()).decode()}'" for text in allowed)
    return f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src {hashes}"
