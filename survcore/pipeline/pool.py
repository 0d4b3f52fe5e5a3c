"""Keeps processes warm for the jobs that Snakemake starts, since importing the libraries outlasts most jobs.

It schedules nothing: a rule's command hands its job over through a private socket, and waits for the answer.
"""

import atexit
import json
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from collections import defaultdict
from contextlib import suppress

from survcore.pipeline import SCRIPT


class WorkerPool:
    def __init__(self) -> None:
        self._python = sys.executable
        self._idle: dict[int, list[subprocess.Popen]] = defaultdict(list)  # by threads, which are fixed on import
        self._all: list[subprocess.Popen] = []
        self._folder = tempfile.mkdtemp(prefix="survcore-")
        self.address = f"{self._folder}/jobs"
        self._server = socket.socket(socket.AF_UNIX)
        atexit.register(self._close)
        try:
            self._server.bind(self.address)
        except OSError:  # such as a TMPDIR too long for a socket's name; each job then gets its own process
            self.address = ""
            return
        self._server.listen(1024)
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self._pass_on, args=[self._server.accept()[0]], daemon=True).start()

    def _pass_on(self, client: socket.socket) -> None:
        with suppress(OSError), client, client.makefile("rb") as lines:
            request = lines.readline()
            _, threads = json.loads(request)
            worker = self._worker(threads)
            assert worker.stdin and worker.stdout
            worker.stdin.write(request)
            answer = worker.stdout.read(1)
            if answer == b"0":  # a failure may have left it in any state
                self._idle[threads].append(worker)
            else:
                worker.kill()
            client.sendall(answer)

    def _worker(self, threads: int) -> subprocess.Popen:
        with suppress(IndexError):
            return self._idle[threads].pop()
        command = [self._python, "-P", str(SCRIPT), "--serve", str(threads)]
        worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self._all.append(worker)
        return worker

    def _close(self) -> None:
        self._server.close()
        for worker in self._all:
            worker.kill()
            worker.communicate()
        shutil.rmtree(self._folder, ignore_errors=True)
