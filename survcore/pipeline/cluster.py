"""What a run needs on a cluster: groups that make few jobs of many, and ways around its executor's faults."""

import atexit
import os
import shlex
import shutil
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from survcore.errors import InputError
from survcore.pipeline.deployment import SCRATCH
from survcore.pipeline.plan import Job, Plan
from survcore.results.digests import hash_of
from survcore.results.files import atomic

# A cluster job takes several seconds to start, and far longer to get its turn.
GROUP_SECONDS = 300
MOST_GROUPS = 200
MOST_MEMBERS = 64
BIN = SCRATCH / "bin"
SLURM_CLIENTS = ("sacctmgr", "sbatch", "scancel", "scontrol", "sinfo", "squeue", "srun", "sshare")
# The executor waits for ever for a job that is "CANCELLED by 1000", and cannot start without a working sacct.
SACCT = """
case "$1" in -nu) [ -z "$no_account" ] || { echo none; exit; } ;; esac
if answer=$("$(real sacct)" "$@" 2>/dev/null); then
    printf '%s\\n' "$answer" | sed 's/CANCELLED by [0-9]*/CANCELLED/'
    exit
fi
while [ $# -gt 0 ] && [ "$1" != --name ]; do shift; done
[ $# -eq 0 ] || exec squeue '--format=%i|%T' --states=all --noheader --name "$2"
"""


class _JobSet(NamedTuple):
    """Jobs that always share a group."""

    name: str
    stage: str


def groups(plan: Plan) -> dict[str, str]:
    """Each job's group, as `STAGExN`. Snakemake joins the jobs of one name that read each other, then N such sets.

    A stage ends wherever work is split or joined, so that no group waits for a job that waits for the group.
    """
    analyses = plan.settings["analyses"]
    depths: dict[str, int] = {}
    sets: dict[str, _JobSet] = {}
    work: dict[_JobSet, float] = defaultdict(float)
    for job in plan.jobs.values():
        set_name = _set_name(job)
        depths[job.id] = max((depths[need.id] + (_set_name(need) != set_name) for need in plan.needs(job)), default=0)
        if job.subject in analyses and job.rule not in ("ingest", "report", "manifest"):
            stands_alone = set_name == job.id
            label = job.rule if stands_alone else analyses[job.subject]["kind"]
            sets[job.id] = _JobSet(set_name, f"{label}{depths[job.id]}")
            work[sets[job.id]] += job.seconds
    group_seconds = max(GROUP_SECONDS, sum(work.values()) / MOST_GROUPS)
    names = {}
    for name, job_set in sets.items():
        members = _members_within(group_seconds, work[job_set])
        if members > 1 or job_set.name != name:
            names[name] = f"{job_set.stage}x{members}"
    return names


def _members_within(group_seconds: float, set_seconds: float) -> int:
    """How many sets fit in a group, rounded down to a power of two so that analyses of about one size share a name."""
    fitting = min(MOST_MEMBERS, max(1, int(group_seconds / set_seconds)))
    return 2 ** (fitting.bit_length() - 1)


def group_members(group: str | None) -> int:
    """How many sets of jobs a group joins."""
    return int(group.rpartition("x")[2]) if group else 1


def _set_name(job: Job) -> str:
    """The steps of one analysis stay together, except those that every other waits for."""
    return job.id if job.part is not None or job.rule in ("ingest", "clean") else job.subject


def prepare(workflow: Any, plan: Plan) -> None:
    """Refuse paths that a cluster job would misread, and put wrappers of SLURM's commands first on the PATH."""
    for path in (Path.cwd(), plan.results, plan.folder, *workflow.config_settings.configfiles):
        # Snakemake hands a cluster job its paths through a shell, without quoting these.
        found = sorted(set(str(path)) & set("'\"$`\\\n"))
        if found:
            raise InputError(f"{path} has {found[0]!r} in its path, which a cluster job would misread. Rename it.")
    if workflow.executor_plugin.name == "slurm":
        folder = BIN.absolute() / plan.run
        # The executor drops every variable that starts with SLURM_, before a job step and inside a job.
        configuration = os.environ.get("SLURM_CONF")
        opening = f"export SLURM_CONF={shlex.quote(configuration)}\n" if configuration else ""
        opening += f'real() {{ (PATH={shlex.quote(os.environ["PATH"])}; command -v "$1" || echo false); }}\n'
        for client in filter(shutil.which, SLURM_CLIENTS if configuration else ()):
            _write_script(folder / client, f'{opening}exec "$(real {client})" "$@"\n')
        no_account = "yes" if workflow.executor_settings.no_account else ""
        _write_script(folder / "sacct", f"{opening}no_account={no_account}{SACCT}")
        os.environ["PATH"] = f"{folder}{os.pathsep}{os.environ['PATH']}"
        atexit.register(shutil.rmtree, folder, ignore_errors=True)


def hide_spaces_in_python() -> None:
    """Snakemake starts its other processes by a shell, and does not quote the interpreter's path."""
    if shlex.quote(sys.executable) != sys.executable:
        script = BIN / f"python-{hash_of(sys.executable)[:12]}"  # relative, as every job starts in this folder
        _write_script(script, f'exec {shlex.quote(sys.executable)} "$@"\n')
        sys.executable = str(script)


def _write_script(path: Path, body: str) -> None:
    with atomic(path) as partial:
        partial.write_text(f"#!/bin/sh\n{body}", encoding="utf-8")
        partial.chmod(0o755)
