"""One live run for each results folder, and no lock that outlives its run."""

import atexit
import fcntl
import json
import os
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from survcore.errors import InputError
from survcore.results.files import WORK, read_record

HEARTBEAT_SECONDS = 10
SILENT_SECONDS = 120


def lock(results: Path) -> None:
    """Hold the folder until this process ends, however it ends.

    Some cluster file systems have no locks, or keep them to one machine. So the holder also signs the file, and keeps
    touching it.
    """
    path = results / WORK / "lock"
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o666)
    refusal = _refusal(path)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        refusal = refusal or "Wait for it, or choose another folder."
    except OSError:
        pass
    if refusal:
        os.close(descriptor)
        raise InputError(f"Another run is writing to {results}. {refusal}")
    holder = {"host": socket.gethostname(), "pid": os.getpid(), "since": psutil.Process().create_time()}
    os.ftruncate(descriptor, 0)
    os.write(descriptor, json.dumps(holder | {"inode": os.fstat(descriptor).st_ino}).encode())
    os.fsync(descriptor)
    atexit.register(os.ftruncate, descriptor, 0)
    threading.Thread(target=_keep_touching, args=[descriptor], daemon=True).start()


def _refusal(path: Path) -> str | None:
    """Why the run that signed the file may still be alive."""
    holder = read_record(path)
    status = path.stat()
    if holder.get("inode") != status.st_ino:  # unsigned, or copied with the folder
        return None
    who = f"It is process {holder['pid']} on {holder['host']}."
    if holder["host"] != socket.gethostname():
        wait = SILENT_SECONDS - (time.time() - status.st_mtime)
        return f"{who} If that has died, try again in {wait:.0f} s." if wait > 0 else None
    with suppress(psutil.Error):
        process = psutil.Process(holder["pid"])
        if abs(process.create_time() - holder["since"]) < 2 and process.status() != psutil.STATUS_ZOMBIE:
            return f"{who} Wait for it, or choose another folder."
    return None


def _keep_touching(descriptor: int) -> None:
    while True:
        time.sleep(HEARTBEAT_SECONDS)
        with suppress(OSError):
            os.utime(descriptor)
