"""`survcore run`: starts Snakemake on the packaged workflow."""

import atexit
import gc
import json
import os
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from survcore.errors import InputError
from survcore.pipeline import ROOT, SNAKEFILE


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
    settings = {"study_file": study.absolute(), "results": results.expanduser().absolute()}
    # Snakemake reads each value as YAML, after stripping any quotes that the spaces did not shield.
    config = [f"{key}= {json.dumps(str(path), ensure_ascii=False)} " for key, path in settings.items()]
    has_profile = profile or any(flag.split("=")[0] == "--profile" for flag in flags)
    arguments = [
        *("--config", "--snakefile", str(SNAKEFILE)),
        *(["--cores", str(cores or "all")] if cores or not has_profile else []),
        *(["--profile", _profile_folder(profile)] if profile else []),
        # The results folder has a lock of its own, which a killed run cannot leave behind.
        *("--scheduler", "greedy", "--rerun-incomplete", "--nolock"),
        # A profile can replace any setting and run Python, so only one that the command names is obeyed.
        *([] if any(flag.startswith("--workflow-profile") for flag in flags) else ["--workflow-profile", "none"]),
        *flags,
    ]
    os.environ.pop("SNAKEMAKE_PROFILE", None)
    os.environ["PYTHONSAFEPATH"] = "1"  # a cluster job starts with `python -m`, which imports from the working folder
    # Only the last --config counts, and it may be the user's.
    last = max(place for place, argument in enumerate(arguments) if argument.split("=")[0] in ("--config", "-C"))
    config += [] if verbose or "--verbose" in flags else ["quiet=True"]
    arguments[last : last + 1] = ["--config", *config, *arguments[last].split("=", 1)[1:]]

    gc.set_threshold(20_000)  # imports make many objects, and no garbage
    atexit.register(gc.freeze)
    from snakemake.cli import main

    main(arguments)


def _profile_folder(name: str) -> str:
    """One of ours by its bare name; anything else is for Snakemake to find."""
    if name == "slurm" and not find_spec("snakemake_executor_plugin_slurm"):
        raise InputError(
            "The slurm profile needs Snakemake's SLURM executor. Install survcore with its extra: [slurm]."
        )
    return str(ROOT / "workflow" / "profiles" / name) if name in ("laptop", "slurm") else name
