"""The batches of the run that holds a results folder, and the files through which they report back."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from survcore.pipeline.batches import Batch
from survcore.pipeline.plan import RUN, refuse_if_superseded, schedule_path
from survcore.results.files import read_record, write_json

# Each line of a batch's log starts with one of these words.
STARTED, FINISHED, NOTE, FAILED = "started", "finished", "note", "failed"


@dataclass(frozen=True)
class Schedule:
    results: Path
    run: str  # unique to the launch
    batches: dict[str, Batch]

    def freeze(self) -> None:
        content = {name: asdict(batch) for name, batch in self.batches.items()}
        write_json(content, schedule_path(self.results, self.run))

    @classmethod
    def of_batch(cls, results: Path, batch: str) -> Self:
        run = batch.partition("-")[2]
        refuse_if_superseded(results, run)
        content = read_record(schedule_path(results, run))
        return cls(results, run, {name: Batch(**fields) for name, fields in content.items()})


def marker_path(results: Path, rule: str, batch: str) -> Path:
    return results.absolute() / RUN / f"{batch}.{rule}.done"


def log_path(results: Path, batch: str) -> Path:
    return results.absolute() / RUN / f"{batch}.log"


def read_events(results: Path, batch: str) -> list[tuple[str, str]]:
    """The complete lines of a batch's log, each as its first word and the rest."""
    try:
        lines = log_path(results, batch).read_text(encoding="utf-8", errors="replace").split("\n")[:-1]
    except OSError:
        return []
    return [(word, rest) for word, _, rest in (line.partition(" ") for line in lines)]
