"""SHA-256 of settings and of files."""

import hashlib
import json
from pathlib import Path
from typing import Any

# Smaller files are always read: that is quick, and sees even two edits within one tick of the clock.
REMEMBER_FROM_BYTES = 1 << 16


def hash_of(settings: Any) -> str:
    """The order of a mapping's keys does not count; the order of a list does."""
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()


def sealed(manifest: dict[str, Any]) -> str:
    """A manifest's text. It ends with a checksum of the rest, since no other file vouches for this one."""
    content = {key: value for key, value in manifest.items() if key != "checksum"}
    return json.dumps(content | {"checksum": hash_of(json.dumps(content))}, indent=1) + "\n"


def is_sealed(manifest: dict[str, Any]) -> bool:
    return json.loads(sealed(manifest))["checksum"] == manifest.get("checksum")


class Digests:
    """Hashes files, and remembers large ones for as long as the file system shows no change to them."""

    def __init__(self, known: dict[str, Any] | None = None) -> None:
        self.known = dict(known or {})

    def sha256(self, path: Path) -> str | None:
        """None if there is no such file."""
        if not path.is_file():
            return None
        status = path.stat()
        # Unlike the modification time, the change time cannot be set back.
        fingerprint = [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]
        key = str(path.absolute())
        known = self.known.get(key)
        if known and known["fingerprint"] == fingerprint:
            return known["sha256"]
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        if status.st_size >= REMEMBER_FROM_BYTES:
            self.known[key] = {"fingerprint": fingerprint, "sha256": digest}
        return digest
