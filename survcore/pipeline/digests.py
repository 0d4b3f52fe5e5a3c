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


class Digests:
    """Hashes files, and remembers large ones for as long as the file system shows no change to them."""

    def __init__(self, known: dict[str, Any] | None = None) -> None:
        self.known = dict(known or {})

    def offer(self, path: str, known: dict[str, Any]) -> None:
        """Adopt what another process found, unless the file has been seen since: its change time only grows."""
        if path not in self.known or self.known[path]["fingerprint"][2] < known["fingerprint"][2]:
            self.known[path] = known

    def sha256(self, path: Path) -> str | None:
        """None if there is no such file."""
        if not path.is_file():
            return None
        status = path.stat()
        # Unlike the modification time, the change time cannot be set back.
        fingerprint = [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]
        known = self.known.get(key := str(path.absolute()))
        if known and known["fingerprint"] == fingerprint:
            return known["sha256"]
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        if status.st_size >= REMEMBER_FROM_BYTES:
            self.known[key] = {"fingerprint": fingerprint, "sha256": digest}
        return digest
