"""CPU seconds to read each format, and to ingest it as the pipeline does: read, match, profile and store."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.formats import FORMATS
from benchmarks.options import Options
from benchmarks.timing import in_own_process, peak_mib, seconds
from survcore.cohort.assays.ingest import ingest
from survcore.readers import open_matrix
from survcore.study.load import parse_study
from survcore.study.schema import Study

SHAPES = {"small": (150, 2_000), "large": (1_200, 20_000)}
LARGE_INPUTS = (
    ("text", "small", 1_000, 60_000),
    ("text", "large", 1_000, 600_000),
    ("text-by-sample", "small", 1_000, 60_000),
    ("text-by-sample", "large", 1_000, 600_000),
    ("htseq-files", "small", 1_000, 60_000),
    ("gdc-files", "small", 1_000, 60_000),
    ("long", "small", 5_000, 3_000),
    ("long", "large", 50_000, 3_000),
)


def formats(options: Options) -> Iterator[dict[str, Any]]:
    for name in filter(options.wants, FORMATS):
        for size in options.sizes:
            samples, features = options.vary(name, *SHAPES[size])
            features = round(features * FORMATS[name].share)
            study = _write(options.new_folder(f"{name}-{size}"), name, samples, features)
            path, repeats = study.assays["x"].path, 3 if size == "small" else 1
            ours = seconds(partial(_read, study, samples * features), repeats=repeats)
            theirs = seconds(partial(FORMATS[name].read, path), repeats=repeats)
            yield {
                "format": name,
                "samples × features": f"{samples:,} × {features:,}",
                "read": ours,
                "ingest": seconds(partial(_ingest, study), repeats=repeats),
                "peer": FORMATS[name].peer,
                "its read": theirs,
                "ours ÷ its": ours / theirs,
            }
            for file in path.parent.iterdir():
                file.unlink()


def tenfold(options: Options) -> Iterator[dict[str, Any]]:
    for name, size, samples, features in LARGE_INPUTS:
        if size not in options.sizes or not options.wants(name):
            continue
        study = _write(options.new_folder(f"{name}-{size}"), name, samples, features)
        row = {"format": name, "samples × features": f"{samples:,} × {features:,}"}
        row |= in_own_process(_measured, _ingest, study)
        if size == "small":
            theirs = in_own_process(_measured, partial(_peer, name), study)
            row |= {f"PyArrow's {what}": value for what, value in theirs.items()}
        yield row
        for file in study.assays["x"].path.parent.iterdir():
            file.unlink()


def _write(folder: Path, name: str, samples: int, features: int) -> Study:
    ids, form = [f"S{number}" for number in range(samples)], FORMATS[name]
    form.write(folder / form.file, ids, [f"gene{number}" for number in range(features)])
    (folder / "samples.csv").write_text("sample,time,status\n" + "".join(f"{each},1,1\n" for each in ids))
    study = {
        "samples": {"path": "samples.csv", "id": "sample"},
        "endpoints": {"death": {"time": "time", "status": "status", "censored": [0], "causes": {"death": [1]}}},
        "assays": {"x": {"path": form.file, **form.keys}},
        "analyses": {"scan": {"kind": "scan", "assay": "x", "endpoint": "death", "cause": "death"}},
    }
    return parse_study(study, folder)


def _read(study: Study, cells: int) -> None:
    matrix = open_matrix(study.assays["x"], lambda name: name.startswith("S") and name[1:].isdigit())
    if sum(block.values.size for block in matrix.blocks()) != cells:
        raise SystemExit(f"{study.assays['x'].path} was not read whole.")


def _ingest(study: Study) -> None:
    ingest(study, "x", study.assays["x"].path.with_name("store.parquet"), "benchmark")


def _peer(name: str, study: Study) -> None:
    FORMATS[name].read(study.assays["x"].path)


def _measured(work: Any, study: Study) -> dict[str, float]:
    return {"seconds": seconds(partial(work, study), repeats=1), "peak MiB": peak_mib()}
