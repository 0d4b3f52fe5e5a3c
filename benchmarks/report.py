"""Run a scan of very many features, then weigh its report and time how long Chromium takes to open it."""

import re
import shutil
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

from benchmarks.options import Options
from benchmarks.studies import make_study, write_study
from benchmarks.timing import SURVCORE, usage

SAMPLES, FEATURES, OPENINGS = 100, 1_000_000, 3
PAINTED = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() => done(performance.now()))))"


def million_features(options: Options) -> Iterator[dict[str, Any]]:
    usage([SURVCORE, "run", _write(options.folder), "--cores", "1"], options.folder)
    page, log = options.folder / "results/report.html", options.folder / "results/logs/draw.scan.log"
    yield {"what": "size", "measured": f"{page.stat().st_size / 1e6:.1f} MB"}
    yield {"what": "drawing it", "measured": re.findall(r"took (.*)", log.read_text())[-1]}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(OPENINGS):
            tab = browser.new_page()
            tab.evaluate(PAINTED)
            tab.goto(page.as_uri())
            opened, started = tab.evaluate(PAINTED) / 1000, time.perf_counter()
            tab.evaluate("document.querySelector('.explorer').scrollIntoView()")
            tab.wait_for_selector(".mount tbody tr")
            yield {"what": "painted; the table", "measured": f"{opened:.2f} s; {time.perf_counter() - started:.2f} s"}
            tab.close()


def _write(folder: Path) -> Path:
    """Features in rows, with genomic positions."""
    study, place = make_study(SAMPLES, 1, FEATURES), np.arange(FEATURES)
    analyses = {"scan": {"kind": "scan", "assay": "x", "adjust": ["z0"]}}
    file = write_study(folder, replace(study, features=study.features[:, :1]), analyses)
    chromosome = (1 + 22 * (place / FEATURES) ** 1.4).astype(int).astype(str)
    probes = pd.DataFrame({"probe": [f"cg{n:08d}" for n in place], "chromosome": chromosome, "position": 200 * place})
    values = pd.DataFrame(study.features.T.astype(np.float32)).add_prefix("S")
    pd.concat([probes, values], axis=1).to_parquet(folder / "x.parquet", index=False, use_dictionary=False)
    return file
