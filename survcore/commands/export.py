"""`export`: one model and cause of a scan of genotypes, as GWAS-SSF's data file and its metadata."""

import gzip
import hashlib
import io
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import yaml

from survcore.analyses.scan.gwas_ssf import NEEDED, OPTIONAL, READ, ssf_rows
from survcore.errors import InputError
from survcore.pipeline.plan import MANIFEST
from survcore.report.formats import counted
from survcore.results.files import atomic, read_record, write_text
from survcore.results.pieces import read_pieces
from survcore.study.wording import examples

_RATIOS = {"cause_specific": "cause-specific hazard", "fine_gray": "subdistribution hazard"}
_TO_ADD = "genotyping_technology, and the samples' sample_ancestry_category"
_POSITIONS_A_CHROMOSOME = 2**40  # more than any has


@dataclass
class _Totals:
    """What the metadata and the messages say of the rows that were written."""

    variants: int = 0
    screened: int = 0
    most_samples: int = 0
    most_cases: int = 0
    is_sorted: bool = True
    last_place: int = 0
    left_out: Counter[str] = field(default_factory=Counter)

    def add(self, rows: pd.DataFrame) -> None:
        places = (rows["chromosome"] * _POSITIONS_A_CHROMOSOME + rows["base_pair_location"]).to_numpy(np.int64)
        self.is_sorted &= bool((np.diff(places, prepend=self.last_place) >= 0).all())
        self.last_place = places[-1]
        self.variants += len(rows)
        self.screened += int((rows["p_method"] == "screen").sum())
        self.most_samples = max(self.most_samples, int(rows["n"].max()))
        self.most_cases = max(self.most_cases, int(rows["events"].max()))

    @property
    def reasons(self) -> list[str]:
        return [f"Left out: {number:,} that {reason}." for reason, number in self.left_out.items() if number]


def write_gwas_ssf(scan: Path, genome: str, chosen: dict[str, str | None], output: Path) -> list[str]:
    """`chosen` has the endpoint, model and cause; by default the scan's first model and its cause of interest."""
    if not output.name.endswith((".tsv", ".tsv.gz")):
        raise InputError(f"--output is {output}. End its name in .tsv or .tsv.gz.")
    described = output.with_name(f"{output.name}-meta.yaml")
    existing = next(filter(Path.exists, (output, described)), None)
    if existing:
        raise InputError(f"{existing} exists. Remove it, or choose another --output.")
    manifest = read_record(scan.resolve().parent / MANIFEST)
    analysis = _settings(scan, manifest)
    wanted = {"model": analysis["models"][0], "cause": analysis["cause"]}
    wanted |= {key: value for key, value in chosen.items() if value}

    is_matched = bool(analysis.get("design", {}).get("matched"))
    totals = _write_variants(scan, wanted, output, is_matched)

    with output.open("rb") as written:
        md5 = hashlib.file_digest(written, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
    ratio = "odds within matched sets" if is_matched else _RATIOS[wanted["model"]]
    trait = f"{wanted.get('endpoint', analysis['endpoint'])}: {wanted['cause']} ({ratio})"
    metadata = {
        "trait_description": [trait],
        "genome_assembly": genome,
        "coordinate_system": "1-based",
        "samples": [{"sample_size": totals.most_samples, "case_count": totals.most_cases}],
        "adjusted_covariates": analysis["adjust"],
        "analysis_software": f"survcore {manifest['software']['survcore']}",
        "data_file_name": output.name,
        "file_type": "GWAS-SSF v1.1",
        "data_file_md5sum": md5,
        "is_harmonised": False,
        "is_sorted": totals.is_sorted,
    }
    write_text(yaml.safe_dump(metadata, sort_keys=False, allow_unicode=True), described)
    lines = [f"Wrote {output}: {counted(totals.variants, 'variant')} for {trait}.", *totals.reasons]
    if totals.screened:
        lines.append(f"{totals.screened:,} have the screen's approximate estimate; `p_method` marks them.")
    return [*lines, f"Wrote {described}. To submit it to the GWAS Catalog, add {_TO_ADD}."]


def _write_variants(scan: Path, wanted: dict[str, str], output: Path, is_matched: bool) -> _Totals:
    totals = _Totals()
    with atomic(output) as partial, partial.open("wb") as plain:
        packed = output.suffix == ".gz"
        with gzip.GzipFile("", "wb", compresslevel=4, fileobj=plain, mtime=0) if packed else plain as file:
            for piece in _chosen_rows(scan, wanted):
                rows = ssf_rows(piece, totals.left_out)
                if rows.empty:
                    continue
                if is_matched:
                    rows = rows.rename(columns={"hazard_ratio": "odds_ratio"})
                file.write(_as_text(rows, header=not totals.variants))
                totals.add(rows)
        if not totals.variants:
            raise InputError(" ".join([f"{scan} has no variant that GWAS-SSF can hold.", *totals.reasons]))
    return totals


def _settings(scan: Path, manifest: dict[str, Any]) -> dict[str, Any]:
    settings = manifest.get("settings", {})
    analysis = settings.get("analyses", {}).get(scan.resolve().name, {})
    is_scan = analysis.get("kind") in ("scan", "atlas")
    if not is_scan or not analysis.get("assay") or not (scan / "associations.parquet").exists():
        raise InputError(f"{scan} is not a scan of an assay in a finished run. Name its folder, such as results/gwas.")
    if settings["study"].get("disclosure"):
        raise InputError(
            f"{scan} is under `disclosure`, and GWAS-SSF needs each variant's exact frequency and number of samples. "
            "If those may leave, remove that key and run the study again, which fits nothing anew."
        )
    if analysis["interaction"] or settings["assays"][analysis["assay"]]["transform"] != "none":
        raise InputError(
            f"{scan} has an `interaction` or a `transform`, so its ratios are not for a copy of an allele."
        )
    return analysis


def _chosen_rows(scan: Path, wanted: dict[str, str]) -> Iterator[pd.DataFrame]:
    seen: dict[str, set[str]] = {key: set() for key in wanted}
    found = False
    for piece in read_pieces([scan / "associations.parquet"], [*READ, *OPTIONAL, "endpoint", "model", "cause"]):
        lacking = [name for name in NEEDED if name not in piece]
        if lacking:
            raise InputError(f"{scan} has no {lacking[0]}. GWAS-SSF is for genotypes with their positions and alleles.")
        if ("endpoint" in piece) != ("endpoint" in wanted):
            fault = "many endpoints. Choose one with" if "endpoint" in piece else "one endpoint. Leave out"
            raise InputError(f"{scan} has {fault} --endpoint.")
        for key in wanted:
            seen[key].update(piece[key].unique())
        rows = piece[np.logical_and.reduce([piece[key] == value for key, value in wanted.items()])]
        found |= not rows.empty
        yield rows
    if not found:
        choices = "; ".join(f"--{key} {examples(sorted(values))}" for key, values in seen.items())
        raise InputError(f"{scan} has no fits for {', '.join(wanted.values())}. It has {choices}.")


def _as_text(rows: pd.DataFrame, header: bool) -> bytes:
    table = pa.Table.from_pandas(rows, preserve_index=False)
    texts = [pc.fill_null(column.cast(pa.string()), "#NA") for column in table.columns]
    sink = io.BytesIO()
    options = pyarrow.csv.WriteOptions(
        include_header=header, delimiter="\t", quoting_style="none", quoting_header="none"
    )
    pyarrow.csv.write_csv(pa.table(texts, names=table.column_names), sink, options)
    return sink.getvalue()
