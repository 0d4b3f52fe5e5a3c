"""Follows a run through its batches' logs: a bar on a terminal, and plain lines anywhere else."""

import re
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from survcore.pipeline.costs import Cost
from survcore.pipeline.plan import Plan
from survcore.pipeline.reasons import in_words
from survcore.pipeline.schedule import FAILED, FINISHED, NOTE, STARTED, Schedule, read_events

POLL_SECONDS = 0.5
LOG_LINES = 8
TRUSTED_SECONDS = 30  # until about this much work is done, the pace mostly shows start-up and compilation
_TROUBLE = r"(?i)(error|fatal): \S|killed|cancelled"  # in an executor's log, which ends in Snakemake's own messages


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


class Progress:
    def __init__(self, plan: Plan, schedule: Schedule, costs: Mapping[str, Cost], *, bar: bool) -> None:
        self.plan, self.schedule, self.costs = plan, schedule, costs
        self.total = sum(cost.seconds for cost in costs.values())
        self.finished: set[str] = set()
        self.failures: dict[str, list[str]] = {}  # by batch, from its last attempt
        self._active: set[str] = set()
        self._notes: set[str] = set()
        self._done, self._percent, self._started = 0.0, -1, time.monotonic()
        self._lock, self._stopped = threading.RLock(), threading.Event()
        self._bar = _start_bar(self.total) if bar else None
        threading.Thread(target=self._follow, daemon=True).start()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    def say(self, line: str) -> None:
        if self._bar:
            self._bar.console.print(line, markup=False, highlight=False, emoji=False, soft_wrap=True)
        else:
            print(line, file=sys.stderr, flush=True)

    def batch_started(self, batch: str) -> None:
        with self._lock:
            if failure := self.failures.pop(batch, None):
                self.say("\n".join([*failure, "Trying again, with twice the memory and time."]))
            self._active.add(batch)

    def batch_failed(self, batch: str, message: str | None, logs: Sequence[str]) -> None:
        """`message` is the executor's, as are the `logs` after the first."""
        with self._lock:
            self.poll()
            self._active.discard(batch)
            events = read_events(self.schedule.results, batch)
            causes = dict(rest.split(" ", 1) for word, rest in events if word == FAILED)
            begun = [rest for word, rest in events if word == STARTED and rest not in (*causes, *self.finished)]
            silent = "It stopped without a word: killed, cancelled, or out of memory, disk space or time."
            causes |= dict.fromkeys(begun, silent)
            lines = []
            for job, cause in causes.items():
                lines += [f"{job} failed. {cause}", *_end_of(self.plan.results / self.plan.jobs[job].log)]
            lines = lines or [f"The batch with {self.schedule.batches[batch].jobs[0]} failed outside its jobs."]
            if begun or not causes:
                lines += [f"  {' '.join(message.split())}"] if message else []
                lines += [line for log in map(Path, logs[1:]) if log.exists() for line in _end_of(log, _TROUBLE)]
            self.failures[batch] = lines

    def stop(self) -> None:
        with self._lock:
            self.poll()
            self._stopped.set()
            if self._bar:
                self._bar.stop()

    def poll(self) -> None:
        with self._lock:
            for batch in sorted(self._active):
                for word, rest in read_events(self.schedule.results, batch):
                    if word == NOTE and rest not in self._notes:
                        self._notes.add(rest)
                        self.say(rest)
                    elif word == FINISHED and rest not in self.finished:
                        self._advance(rest)
                if self.finished.issuperset(self.schedule.batches[batch].jobs):
                    self._active.remove(batch)

    def _follow(self) -> None:
        while not self._stopped.wait(POLL_SECONDS):
            self.poll()

    def _advance(self, job: str) -> None:
        self.finished.add(job)
        self._done += self.costs[job].seconds
        text = f"{len(self.finished)} of {len(self.costs)} jobs"
        if len(self.finished) < len(self.costs):
            pace = (self.elapsed + TRUSTED_SECONDS) / (self._done + TRUSTED_SECONDS)
            text += f", about {duration(pace * (self.total - self._done))} left"
        percent = int(100 * self._done / self.total + 1e-6)
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=self._done, description=text)
        elif percent > self._percent:
            self.say(f"{percent:3d}%  {text}; finished {in_words(self.plan.jobs[job])}")
        self._percent = percent


def _end_of(log: Path, wanted: str = "") -> list[str]:
    try:
        lines = log.read_text(encoding="utf-8", errors="replace").splitlines()
    except OSError:
        lines = []
    tail = [line for line in lines if re.search(wanted, line)][-LOG_LINES:]
    return [f"  Log: {log}", *(f"  | {line[:300]}" for line in tail)]


def _start_bar(total: float) -> Any:
    from rich import console, progress

    columns = progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn(), "{task.description}"
    bar = progress.Progress(*columns, console=console.Console(stderr=True), transient=True, refresh_per_second=2)
    bar.add_task("starting", total=total)
    bar.start()
    return bar
