"""Follows a run through its jobs' events: a bar on a terminal, and plain lines anywhere else."""

import sys
import threading
import time
from collections.abc import Callable, Collection
from typing import Any

from survcore.errors import printable
from survcore.pipeline.events import FAILED, FINISHED, KEPT, NOTE, STARTED, Listener
from survcore.pipeline.plan import Plan
from survcore.pipeline.reasons import in_words

POLL_SECONDS = 0.5
TRUSTED_SECONDS = 30  # until about this much work is done, the pace mostly shows start-up and compilation
SILENT = "It stopped without a word: killed, cancelled, or out of memory, disk space or time."


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def say(*lines: str) -> None:
    """To the real standard error, since `survcore run` holds back what Snakemake writes to it."""
    print(*map(printable, lines), sep="\n", file=sys.__stderr__, flush=True)


class Progress:
    def __init__(self, plan: Plan, wanted: Callable[[], Collection[str]], *, bar: bool) -> None:
        """`wanted` gives the jobs that are due and that Snakemake has asked for."""
        self.plan = plan
        self.wanted = wanted
        self.done: dict[str, str] = {}  # by job, whether it finished or kept its files
        self.unfinished: dict[str, str] = {}  # by job that has started, why it failed
        self._notes: set[str] = set()
        self._percent = -1
        self._started = time.monotonic()
        self._listener = Listener(plan)
        self._bar = _start_bar() if bar else None
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()
        self._poll()
        if self._bar:
            self._bar.stop()

    def _follow(self) -> None:
        while not self._stopped.wait(POLL_SECONDS):
            self._poll()

    def _poll(self) -> None:
        last = None
        for word, job, text in self._listener.news():
            if word == NOTE and text not in self._notes:
                self._notes.add(text)
                self._say(text)
            elif word == STARTED and job not in self.done:
                if job in self.unfinished:
                    self._say(f"{job} failed, and is tried again. {self.unfinished[job].splitlines()[0]}")
                self.unfinished[job] = SILENT
            elif word == FAILED and job not in self.done:
                self.unfinished[job] = text
            elif word in (FINISHED, KEPT):
                self.unfinished.pop(job, None)
                self.done.setdefault(job, word)
                last = job
        if last:
            self._advance(last)

    def _advance(self, job: str) -> None:
        wanted = {*self.wanted(), *self.done}
        total = sum(self.plan.jobs[name].seconds for name in wanted)
        done = sum(self.plan.jobs[name].seconds for name in self.done)
        text = f"{len(self.done)} of {len(wanted)} jobs"
        if len(self.done) < len(wanted):
            pace = (self.elapsed + TRUSTED_SECONDS) / (done + TRUSTED_SECONDS)
            text += f", about {duration(pace * (total - done))} left"
        percent = int(100 * done / total + 1e-6)
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=percent, description=text)
        elif percent > self._percent:
            say(f"{percent:3d}%  {text}; {self.done[job]} {in_words(self.plan.jobs[job])}")
        self._percent = percent

    def _say(self, line: str) -> None:
        if self._bar:
            self._bar.console.print(printable(line), markup=False, highlight=False, emoji=False, soft_wrap=True)
        else:
            say(line)


def _start_bar() -> Any:
    from rich import console, progress

    columns = progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn(), "{task.description}"
    screen = console.Console(file=sys.__stderr__)
    bar = progress.Progress(*columns, console=screen, transient=True, refresh_per_second=2, redirect_stderr=False)
    bar.add_task("starting", total=100)
    bar.start()
    return bar
