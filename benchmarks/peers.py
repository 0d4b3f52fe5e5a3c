"""Runs the peers that live in another process: R's packages, and scikit-survival."""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

START_UP_SECONDS = 3
ONE_THREAD = {"OMP_NUM_THREADS": "1"}


class Peer(NamedTuple):
    seconds: float  # of the CPU, without starting and reading
    answers: np.ndarray
    stopped: bool = False


def in_r(task: str, data: pd.DataFrame, setting: float = 0, patience: float | None = None) -> Peer:
    """A task of peers.R on numeric columns. It is stopped after `patience` seconds."""
    return _run(["Rscript", str(Path(__file__).with_suffix(".R")), task], data, setting, patience)


def in_scikit_survival(data: pd.DataFrame, alpha: float) -> Peer:
    """It holds pandas back, so $PEER_PYTHON may name another Python that has it."""
    script = str(Path(__file__).with_name("coxnet_peer.py"))
    return _run([os.environ.get("PEER_PYTHON", sys.executable), "-P", script], data, alpha, None)


def follow_up(time: np.ndarray, status: np.ndarray, **matrices: np.ndarray) -> pd.DataFrame:
    """The columns time and status, then each matrix's under its name as a prefix."""
    frames = [pd.DataFrame(matrix).add_prefix(name) for name, matrix in matrices.items()]
    return pd.concat([pd.DataFrame({"time": np.asarray(time), "status": np.asarray(status)}), *frames], axis=1)


def _run(command: list[str], data: pd.DataFrame, setting: float, patience: float | None) -> Peer:
    def limit() -> None:
        if patience:
            resource.setrlimit(resource.RLIMIT_CPU, (int(patience + START_UP_SECONDS + 1),) * 2)

    with tempfile.TemporaryDirectory() as folder:
        data.to_numpy(float).T.tofile(Path(folder, "data"))
        Path(folder, "names").write_text("".join(f"{name}\n" for name in data))
        run = subprocess.run([*command, folder, str(setting)], env=os.environ | ONE_THREAD, preexec_fn=limit)
        if run.returncode < 0 and patience:
            return Peer(patience, np.zeros(0), stopped=True)
        if run.returncode:
            sys.exit(f"The peer {command[-1]} failed.")
        found = np.fromfile(Path(folder, "out"))
    return Peer(found[0], found[1:])
