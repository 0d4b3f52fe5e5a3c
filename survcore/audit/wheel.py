"""Packs the running survcore as a wheel, so that a bundle carries the very code that made its results."""

import base64
import hashlib
import io
import tomllib
import zipfile
from importlib.metadata import distribution
from pathlib import Path

from survcore.pipeline import PACKAGE, ROOT
from survcore.pipeline.code import files_under, library_files

WHEEL = "Wheel-Version: 1.0\nGenerator: survcore\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def own_wheel() -> tuple[str, bytes]:
    """Its file name and content."""
    installed = distribution("survcore")
    stem = f"survcore-{installed.version}"
    files = {file.relative_to(PACKAGE.parent).as_posix(): file.read_bytes() for file in library_files()}
    for file in _workflow_files():
        files[f"survcore/bundled/{file.relative_to(ROOT).as_posix()}"] = file.read_bytes()
    for name in ("METADATA", "entry_points.txt", "licenses/LICENSE"):
        text = installed.read_text(name)
        if text:
            files[f"{stem}.dist-info/{name}"] = text.encode()
    files[f"{stem}.dist-info/WHEEL"] = WHEEL.encode()
    record = [f"{name},sha256={_digest(content)},{len(content)}\n" for name, content in files.items()]
    files[f"{stem}.dist-info/RECORD"] = "".join([*record, f"{stem}.dist-info/RECORD,,\n"]).encode()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in files.items():
            archive.writestr(member(name), content)
    return f"{stem}-py3-none-any.whl", packed.getvalue()


def _workflow_files() -> list[Path]:
    """What a wheel holds under survcore/bundled/. In a checkout, pyproject.toml lists it."""
    places = [ROOT]
    if not ROOT.is_relative_to(PACKAGE):
        project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
        places = [ROOT / name for name in project["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]]
    return sorted(file for place in places for file in files_under(place))


def member(name: str) -> zipfile.ZipInfo:
    """A readable file with a fixed date, so that the same content gives the same archive."""
    entry = zipfile.ZipInfo(name)
    entry.compress_type = zipfile.ZIP_DEFLATED
    entry.external_attr = 0o100644 << 16
    return entry


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
