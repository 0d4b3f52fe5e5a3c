"""`survcore run`: starts Snakemake on the packaged workflow."""

import atexit
import gc
import io
import json
import logging
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stderr
from importlib.util import find_spec
from pathlib import Path

from survcore.errors import InputError
from survcore.pipeline import ROOT, SNAKEFILE
from survcore.pipeline.machine import usable_cores
from survcore.results.files import WORK, is_writable


def run_study(
    study: Path,
    results: Path,
    cores: int | None = None,
    profile: str | None = None,
    flags: Sequence[str] = (),
    *,
    verbose: bool = False,
) -> None:
    """Ends the process with Snakemake's exit status."""
    results = results.expanduser().absolute()
    named = {flag.split("=")[0] for flag in flags}
    verbose = verbose or "--verbose" in named
    is_local = profile in (None, "laptop") and named.isdisjoint(["--profile", "--executor", "-e"])
    arguments = ["--config", "--snakefile", str(SNAKEFILE), "--scheduler", "greedy"]
    # The default profile gives the reasons for these.
    arguments += ["--nolock", "--ignore-incomplete", "--keep-incomplete", "--rerun-triggers", "mtime"]
    if cores or is_local:
        arguments += ["--cores", str(cores or usable_cores())]
    if profile:
        arguments += ["--profile", _profile_folder(profile)]
    # A profile can replace any setting and run Python, so only one that the command names is obeyed.
    if "--workflow-profile" not in named:
        arguments += ["--workflow-profile", "none"]
    arguments += [*_writable_folders(results), *flags]
    os.environ.pop("SNAKEMAKE_PROFILE", None)
    os.environ["PYTHONSAFEPATH"] = "1"  # a cluster job starts with `python -m`, which imports from the working folder

    # Snakemake reads each value as YAML, after stripping any quotes that the spaces did not shield.
    paths = {"study_file": study.absolute(), "results": results}
    config = [f"{key}= {json.dumps(str(path), ensure_ascii=False)} " for key, path in paths.items()]
    if not verbose and named.isdisjoint(["--printshellcmds", "-p", "--lint", "--report"]):
        config.append("quiet=True")
        logging.disable(logging.INFO)
    _snakemake(_with_config(arguments, config), hold_back=is_local and not verbose)


def _with_config(arguments: list[str], config: list[str]) -> list[str]:
    """Add the entries to the last --config, which alone counts, and may be the user's."""
    last = max(place for place, argument in enumerate(arguments) if argument.split("=")[0] in ("--config", "-C"))
    attached = arguments[last].split("=", 1)[1:]  # as in --config=shards=4
    return [*arguments[:last], "--config", *config, *attached, *arguments[last + 1 :]]


def _snakemake(arguments: list[str], *, hold_back: bool) -> None:
    """A cluster's warnings show at once. On one machine, Snakemake's would only repeat a failure that we explain."""
    gc.set_threshold(20_000)  # imports make many objects, and no garbage
    atexit.register(gc.freeze)
    from snakemake.cli import main

    from survcore.pipeline.launch import LAUNCHES

    held = io.StringIO()
    try:
        with redirect_stderr(held if hold_back else sys.stderr):
            main(arguments)
    finally:
        if not any(launch.run and launch.run.has_failed() for launch in LAUNCHES.values()):
            sys.stderr.write(held.getvalue())


def _writable_folders(results: Path) -> list[str]:
    """Snakemake writes in the working folder and in the user's cache. The results folder can stand in for either."""
    spare = results / WORK / "snakemake"
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    if not is_writable(cache):
        os.environ["XDG_CACHE_HOME"] = str(spare)
    if is_writable(Path(".snakemake").absolute()) and is_writable(cache):
        return []
    if not is_writable(spare):
        raise InputError(f"{results} is not writable. Choose another results folder.")
    return [] if is_writable(Path(".snakemake").absolute()) else ["--directory", str(spare)]


def _profile_folder(name: str) -> str:
    """One of ours by its bare name; anything else is for Snakemake to find."""
    if name == "slurm" and not find_spec("snakemake_executor_plugin_slurm"):
        raise InputError(
            "The slurm profile needs Snakemake's SLURM executor. Install survcore with its extra: [slurm]."
        )
    return str(ROOT / "workflow" / "profiles" / name) if name in ("laptop", "slurm") else name
