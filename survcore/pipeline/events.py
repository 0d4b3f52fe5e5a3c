"""How jobs tell their run, which may be on another machine, what they are doing."""

import json
import logging
import os
import socket
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from survcore.pipeline.plan import Job, Plan

STARTED = "started"
FINISHED = "finished"
KEPT = "kept"
NOTE = "note"
FAILED = "failed"


class Events(logging.Handler):
    """As a handler, it passes a job's warnings on to the user."""

    def __init__(self, plan: Plan, job: Job) -> None:
        super().__init__()
        self.job = job.id
        # A file for each process, since appending from several machines is not safe.
        self.path = plan.run_folder / f"{socket.gethostname()}.{os.getpid()}.events"

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno == logging.WARNING:
            self.tell(NOTE, record.getMessage())

    def tell(self, word: str, text: str = "") -> None:
        try:
            with self.path.open("a", encoding="utf-8") as file:
                file.write(json.dumps([word, self.job, text]) + "\n")
        except OSError:
            if word == FAILED:
                print(f"{self.job} failed. {text}", file=sys.stderr)


class Listener:
    def __init__(self, plan: Plan) -> None:
        self.folder = plan.run_folder
        self._read: dict[str, int] = defaultdict(int)

    def news(self) -> Iterator[list[str]]:
        """The word, job and text of each event since the last call."""
        for path in self.folder.glob("*.events"):
            with suppress(OSError), path.open("rb") as file:
                file.seek(self._read[path.name])
                complete, end, _ = file.read().rpartition(b"\n")
                self._read[path.name] += len(complete + end)
                with suppress(ValueError):  # a line that a full disk cut short
                    yield from map(json.loads, complete.splitlines())
