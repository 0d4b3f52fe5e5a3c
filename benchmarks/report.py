"""Run a scan of very many features, then weigh its report and time how long Chromium takes to open it."""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

from benchmarks.studies import make_study

SAMPLES, REPEATS = 100, 3
PAINTED = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() => done(performance.now()))))"


def write_study(folder: Path, features: int) -> Path:
    study, ids = make_study(SAMPLES, 1, features), [f"S{number}" for number in range(SAMPLES)]
    samples = {"sample": ids, "time": study.time, "status": study.status, "age": study.covariates[:, 0]}
    pd.DataFrame(samples).to_csv(folder / "samples.csv", index=False)
    place = np.arange(features)
    probes = pd.DataFrame({"probe": [f"cg{number:08d}" for number in place]})
    probes = probes.assign(
        chromosome=(1 + 22 * (place / features) ** 1.4).astype(int).astype(str), position=200 * place
    )
    values = pd.DataFrame(study.features.T.astype(np.float32), columns=ids)
    pd.concat([probes, values], axis=1).to_parquet(folder / "probes.parquet", index=False, use_dictionary=False)
    causes = {"relapse": [1], "death": [2]}
    settings = {
        "samples": {"path": "samples.csv", "id": "sample"},
        "endpoints": {
            "first": {"time": "time", "status": "status", "censored": [0], "causes": causes, "horizons": [1]}
        },
        "assays": {"probes": {"path": "probes.parquet"}},
        "analyses": {
            "scan": {"kind": "scan", "assay": "probes", "endpoint": "first", "cause": "relapse", "adjust": ["age"]}
        },
    }
    (folder / "study.yaml").write_text(json.dumps(settings))
    return folder / "study.yaml"


def measure(results: Path) -> None:
    print(f"report.html: {(results / 'report.html').stat().st_size / 1e6:.1f} MB")
    print("drawing it", *re.findall(r"took .*", (results / "logs/report.log").read_text()))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        session = browser.new_browser_cdp_session()

        def spent() -> float:
            return sum(process["cpuTime"] for process in session.send("SystemInfo.getProcessInfo")["processInfo"])

        for _ in range(REPEATS):
            page = browser.new_page()
            page.evaluate(PAINTED)
            before = spent()
            page.goto((results / "report.html").absolute().as_uri())
            opened, between, started = page.evaluate(PAINTED) / 1000, spent(), time.perf_counter()
            page.evaluate("document.querySelector('.explorer').scrollIntoView()")
            page.wait_for_selector(".mount tbody tr")
            print(
                f"loaded and painted in {opened:.2f} s ({between - before:.2f} s of CPU in all its processes); the "
                f"table, once in view, in {time.perf_counter() - started:.2f} s ({spent() - between:.2f} s of CPU)"
            )
            page.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", type=int, default=1_000_000)
    parser.add_argument("--keep", type=Path, help="a folder for the study and its results")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary)
        folder.mkdir(exist_ok=True)
        run = ["run", write_study(folder, options.features), "--results", folder / "results", "--cores", "1"]
        subprocess.run([sys.executable, "-m", "survcore", *map(str, run)], check=True)
        measure(folder / "results")


if __name__ == "__main__":
    main()
