"""The command of every rule: run_job.py LOG THREADS. It imports almost nothing if a warm process takes the job."""

import json
import os
import socket
import sys

target, threads = sys.argv[1], int(sys.argv[2])
job = [os.path.abspath(target), threads]  # noqa: PTH100  (pathlib would take longer to import than all the rest)

if target != "--serve" and os.environ.get("SURVCORE_POOL"):
    with socket.socket(socket.AF_UNIX) as pool:
        pool.connect(os.environ["SURVCORE_POOL"])
        pool.sendall(json.dumps(job).encode() + b"\n")
        sys.exit(pool.recv(1) != b"0")

# A job must run the same code as the Snakefile, whichever survcore its environment has.
sys.path.insert(0, os.environ["SURVCORE_LIBRARY"])

from survcore.pipeline import worker  # noqa: E402

worker.prepare(threads)
if target == "--serve":
    worker.serve()
else:
    sys.exit(not worker.run_one(*job))
