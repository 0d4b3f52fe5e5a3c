"""No command overwrites anything."""

from pathlib import Path

from survcore.errors import InputError


def refuse_existing(output: Path) -> None:
    """An empty folder may be used, where a folder is wanted."""
    is_empty_folder = output.is_dir() and not output.suffix and not any(output.iterdir())
    if output.exists() and not is_empty_folder:
        raise InputError(f"{output} exists. Remove it, or choose another --output.")
