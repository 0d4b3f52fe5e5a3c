"""What the command line gives to every part."""

from dataclasses import dataclass
from pathlib import Path
from random import Random

SIZES = ("small", "large")


@dataclass(frozen=True)
class Options:
    folder: Path  # empty, and removed after the part
    seed: int = 1
    sizes: tuple[str, ...] = SIZES
    only: tuple[str, ...] = ()
    data: Path | None = None

    def wants(self, case: str) -> bool:
        return not self.only or case in self.only

    def vary(self, case: str, *counts: int) -> list[int]:
        """Each count within a quarter of itself, so that another seed gives shapes that nobody has tuned to."""
        random = Random(f"{self.seed} {case}")
        return [round(count * random.uniform(0.75, 1.25)) for count in counts]

    def new_folder(self, name: str) -> Path:
        (self.folder / name).mkdir()
        return self.folder / name

    def data_file(self, name: str) -> Path:
        if self.data is None or not (self.data / name).is_file():
            raise SystemExit(f"This part needs --data FOLDER, with {name} in it.")
        return self.data.absolute() / name
