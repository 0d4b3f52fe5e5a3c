"""Writes a first study file, and never over an existing file."""

import os
from pathlib import Path

from survcore.biobank import STUDY, simulate_biobank
from survcore.cohort.init.template import SCHEMA_FILE, study_template
from survcore.errors import InputError
from survcore.pipeline.demo import DEMO_DATA, DEMO_STUDY, write_demo_data
from survcore.results.files import write_json, write_text
from survcore.study.editor import json_schema
from survcore.study.sources import known_encoding


def write_demo(study_file: Path) -> None:
    _refuse_existing(study_file, *(study_file.parent / name for name in DEMO_DATA))
    write_demo_data(study_file.parent)
    write_text(DEMO_STUDY.read_text(encoding="utf-8"), study_file)


def write_biobank(study_file: Path) -> None:
    tables = {study_file.parent / "biobank" / name: table for name, table in simulate_biobank().items()}
    _refuse_existing(study_file, *tables)
    for path, table in tables.items():
        write_text(table.to_csv(sep="\t", index=False, header=path.suffix == ".tsv"), path)
    write_text(STUDY.read_text(encoding="utf-8"), study_file)


def write_template(
    study_file: Path, samples: list[Path], assays: list[Path], markers: list[Path], encoding: str | None = None
) -> None:
    try:
        known_encoding(encoding or "utf-8")
    except ValueError as error:
        raise InputError(f"--encoding {encoding}: {error}.") from None
    _refuse_existing(study_file)
    folder = study_file.absolute().parent
    samples, assays, markers = ([path.absolute() for path in paths] for paths in (samples, assays, markers))
    write_text(study_template(samples, assays, markers, folder, encoding), study_file)
    if not os.path.lexists(folder / SCHEMA_FILE):
        write_json(json_schema(), folder / SCHEMA_FILE)


def _refuse_existing(*paths: Path) -> None:
    taken = [path for path in paths if os.path.lexists(path)]
    if taken:
        raise InputError(*(f"{path} exists. Move it, or choose another place with --output." for path in taken))
