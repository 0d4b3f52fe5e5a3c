"""Reads Snakemake's --configfile and --config. Its own reading of YAML takes `no` as false and hides repeated keys."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from snakemake.utils import update_config

from survcore.errors import InputError
from survcore.pipeline.demo import DEMO_STUDY, supply_demo_data
from survcore.pipeline.settings import parse_or_list_all_problems
from survcore.study.schema import Study
from survcore.study.yaml_file import read_yaml

# Keys of --config that are about the run; any other overrides the study file.
RUN_KEYS = ("study_file", "results", "shards", "quiet")


def load_options_study(configfiles: Iterable[Path] | None, overrides: dict[str, Any]) -> tuple[Study, Path, str | None]:
    """The study, the folder that its paths start from, and the study file's name if that gave all the settings.

    A module has no `configfiles`, and never falls back on the demo.
    """
    if "batch_seconds" in overrides:
        raise InputError("batch_seconds is no longer a key, since every job is now Snakemake's own. Remove it.")
    files = [Path(overrides["study_file"])] if "study_file" in overrides else []
    if configfiles is not None:
        files = [*files, *configfiles] or [DEMO_STUDY]
        supply_demo_data(files[0])
    mapping: dict[str, Any] = {}
    study_overrides = {key: value for key, value in overrides.items() if key not in RUN_KEYS}
    for layer in (*map(read_yaml, files), study_overrides):
        update_config(mapping, layer)
    folder = files[0].absolute().parent if files else Path.cwd()
    study_file = files[0].name if len(files) == 1 and not study_overrides else None
    return parse_or_list_all_problems(mapping, folder), folder, study_file


def results_folder(overrides: dict[str, Any]) -> Path:
    """Spelt in the one way that Snakemake spells the files under it."""
    given = overrides.get("results", "results")
    if not isinstance(given, str | int):
        raise InputError(f"results is {given!r}. Give the path of a folder.")
    path = Path(spelt(Path(str(given)).expanduser().resolve()))
    if set(str(path)) & set("{}"):
        raise InputError(f"The results folder {path} has braces in its path, which Snakemake reads as wildcards.")
    return path


def spelt(path: Path) -> str:
    """From the working folder if it lies within it, as rules usually spell their files."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def whole_number(overrides: dict[str, Any], key: str, least: int) -> int | None:
    number = overrides.get(key)
    if number is not None and (type(number) is not int or number < least):
        raise InputError(f"{key} is {number!r}. Give a whole number, at least {least}.")
    return number
