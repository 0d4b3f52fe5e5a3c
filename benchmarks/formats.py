"""Writes a matrix in each format that survcore reads, and reads it back with the fastest general tool."""

import gzip
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

DISTINCT_CELLS = 2_000_000  # then the rows recur, since formatting numbers takes longer than reading them
LONG_COLUMNS = {"sample_column": "sample", "feature_column": "feature", "value_column": "value"}


@dataclass(frozen=True)
class Format:
    file: str
    write: Callable[[Path, list[str], list[str]], None]  # given the samples' and the features' names
    peer: str
    read: Callable[[Path], Any]
    share: float = 1  # of the usual features, for a format that is bulky
    keys: dict[str, str] = field(default_factory=dict)


def expression(rows: int, columns: int) -> np.ndarray:
    random = np.random.default_rng(1)
    values = random.normal(8, 2, (rows, columns)).round(4)
    return np.where(random.random(values.shape) < 0.01, np.nan, values)


def genotypes(rows: int, columns: int) -> np.ndarray:
    return np.random.default_rng(1).binomial(2, 0.3, (rows, columns))


def _decimals(row: np.ndarray) -> str:
    return "\t".join(map("{:.4f}".format, row)).replace("nan", "NA")


def _write_lines(path: Path, header: str, starts: list[str], width: int, footer: str = "", **style: Any) -> None:
    draw, spell = style.get("draw", expression), style.get("spell", _decimals)
    lines = [spell(row) for row in draw(min(len(starts), DISTINCT_CELLS // width + 1), width)]
    with gzip.open(path, "wt", 1) if path.suffix == ".gz" else path.open("w") as file:
        file.write(header + "\n")
        file.writelines(f"{start}\t{lines[row % len(lines)]}\n" for row, start in enumerate(starts))
        file.write(footer)


def _tabs(*cells: str) -> str:
    return "\t".join(cells)


def _text(path: Path, samples: list[str], features: list[str]) -> None:
    _write_lines(path, _tabs("id", *samples), features, len(samples))


def _gct(path: Path, samples: list[str], features: list[str]) -> None:
    header = f"#1.2\n{len(features)}\t{len(samples)}\n" + _tabs("Name", "Description", *samples)
    _write_lines(path, header, [_tabs(name, name.upper()) for name in features], len(samples))


def _geo(path: Path, samples: list[str], features: list[str]) -> None:
    header = '!Series_title\t"Simulated"\n!series_matrix_table_begin\n' + _tabs("ID_REF", *samples)
    _write_lines(path, header, features, len(samples), "!series_matrix_table_end\n")


def _firehose(path: Path, samples: list[str], features: list[str]) -> None:
    header = _tabs("Hybridization REF", *samples) + "\n" + _tabs("gene", *["normalized_count"] * len(samples))
    _write_lines(path, header, features, len(samples))


def _featurecounts(path: Path, samples: list[str], features: list[str]) -> None:
    header = _tabs("# Program:featureCounts\nGeneid\tChr\tStart\tEnd\tStrand\tLength", *(f"{s}.bam" for s in samples))
    starts = [f"{name}\tchr1\t{row}\t{row + 900}\t+\t901" for row, name in enumerate(features, 1)]
    _write_lines(
        path, header, starts, len(samples), spell=lambda row: _tabs(*map(str, (2 ** np.nan_to_num(row)).astype(int)))
    )


def _vcf(path: Path, samples: list[str], features: list[str]) -> None:
    header = '##fileformat=VCFv4.2\n##contig=<ID=1>\n##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">\n'
    header += _tabs("#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *samples)
    starts = [f"1\t{row}\t{name}\tA\tG\t.\t.\t.\tGT" for row, name in enumerate(features, 1)]
    calls = np.array(["0/0", "0/1", "1/1"])
    _write_lines(path, header, starts, len(samples), draw=genotypes, spell=lambda row: _tabs(*calls[row]))


def _frame(samples: list[str], features: list[str]) -> pd.DataFrame:
    return pd.DataFrame(expression(len(samples), len(features)), pd.Index(samples, name="id"), features)


def _long(*columns: str) -> Callable[[Path, list[str], list[str]], None]:
    def write(path: Path, samples: list[str], features: list[str]) -> None:
        schema = pa.schema(zip(columns, (pa.string(), pa.string(), pa.float64()), strict=True))
        options = pyarrow.csv.WriteOptions(delimiter="\t", quoting_style="none")
        with pyarrow.csv.CSVWriter(path, schema, write_options=options) as out:
            for part in np.array_split(features, 1 + len(features) * len(samples) // DISTINCT_CELLS):
                cells = np.tile(samples, len(part)), np.repeat(part, len(samples))
                out.write(
                    pa.table([*cells, pa.array(expression(1, len(cells[0]))[0], from_pandas=True)], schema=schema)
                )

    return write


def _by_sample(wide: bool) -> Callable[[Path, list[str], list[str]], None]:
    """A file for each sample: HTSeq's two columns, or the nine that the GDC gives for STAR."""

    def write(pattern: Path, samples: list[str], features: list[str]) -> None:
        random = np.random.default_rng(1)
        means = np.exp(random.normal(2, 3, len(features)))
        ids = pa.array([f"ENSG{number:011}.{number % 13}" for number in range(len(features))])
        about = {"gene_name": pa.array(features), "gene_type": pa.array(["protein_coding"] * len(features))}
        options = pyarrow.csv.WriteOptions(
            include_header=wide, delimiter="\t", quoting_style="none", quoting_header="none"
        )
        for sample in samples:
            counts = random.poisson(means)
            columns = {"gene_id": ids, "unstranded": counts}
            if wide:
                columns = {"gene_id": ids, **about, "unstranded": counts}
                columns |= dict.fromkeys(["stranded_first", "stranded_second"], counts // 2)
                columns |= {f"{name}_unstranded": (counts / 7).round(4) for name in ("tpm", "fpkm", "fpkm_uq")}
            pyarrow.csv.write_csv(pa.table(columns), pattern.with_name(f"{sample}.tsv"), options)

    return write


def _adat(path: Path, samples: list[str], features: list[str]) -> None:
    ids = [f"{10_000 + number}-1" for number in range(len(features))]
    header = "^HEADER\n^TABLE_BEGIN\n" + _tabs("\t\tSeqId", *ids) + "\n" + _tabs("\t\tTarget", *features)
    header += "\nSampleId\tSampleType" + "\t" * (len(features) + 1)
    _write_lines(path, header, [f"{sample}\tSample\t" for sample in samples], len(features))


def _maxquant(path: Path, samples: list[str], features: list[str]) -> None:
    header = _tabs("Protein IDs", "Reverse", *(f"LFQ intensity {sample}" for sample in samples))
    _write_lines(path, header, [f"{name}\t" for name in features], len(samples))


def _parquet(path: Path, samples: list[str], features: list[str]) -> None:
    _frame(samples, features).to_parquet(path, use_dictionary=False)


def _anndata(path: Path, samples: list[str], features: list[str]) -> None:
    import h5py

    with h5py.File(path, "w") as file:
        file["X"] = expression(len(samples), len(features)).astype(np.float32)
        for axis, names in (("obs", samples), ("var", features)):
            file[f"{axis}/_index"] = np.array(names, h5py.string_dtype())
            file[axis].attrs.update({"_index": "_index", "column-order": np.zeros(0)})


def _plink(path: Path, samples: list[str], features: list[str]) -> None:
    from bed_reader import to_bed

    to_bed(path, genotypes(len(samples), len(features)).astype(np.int8), {"iid": samples, "sid": features})


def _arrow_csv(skip: int = 0, after: int = 0) -> Callable[[Path], Any]:
    reading = pyarrow.csv.ReadOptions(skip_rows=skip, skip_rows_after_names=after, block_size=2**24)
    parsing = pyarrow.csv.ParseOptions(delimiter="\t", invalid_row_handler=lambda row: "skip")
    return lambda path: pyarrow.csv.read_csv(path, reading, parsing)


def _arrow_each(pattern: Path) -> None:
    reading = pyarrow.csv.ReadOptions(use_threads=False)
    for path in pattern.parent.glob(pattern.name):
        pyarrow.csv.read_csv(path, reading, pyarrow.csv.ParseOptions(delimiter="\t"))


def _calamine(path: Path) -> Any:
    from python_calamine import CalamineWorkbook

    return CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()


def _h5py(path: Path) -> Any:
    import h5py

    with h5py.File(path) as file:
        return file["X"][()].astype(float), file["var/_index"].asstr()[()]


def _cyvcf2(path: Path) -> Any:
    from cyvcf2 import VCF

    return [(variant.ID, variant.gt_types.astype(float)) for variant in VCF(path, gts012=True)]


def _bed_reader(path: Path) -> Any:
    from bed_reader import open_bed

    with open_bed(path, num_threads=1) as bed:
        return bed.read(dtype="float64"), bed.sid


FORMATS = {
    "text": Format("x.tsv", _text, "PyArrow", _arrow_csv()),
    "text-by-sample": Format("x.tsv", lambda path, s, f: _text(path, f, s), "PyArrow", _arrow_csv()),
    "gzip": Format("x.tsv.gz", _text, "PyArrow", _arrow_csv()),
    "gct": Format("x.gct", _gct, "PyArrow", _arrow_csv(2)),
    "geo": Format("x.txt", _geo, "PyArrow", _arrow_csv(2)),
    "firehose": Format("x.txt", _firehose, "PyArrow", _arrow_csv(after=1)),
    "featurecounts": Format("x.txt", _featurecounts, "PyArrow", _arrow_csv(1)),
    "long": Format("x.tsv", _long(*LONG_COLUMNS.values()), "PyArrow", _arrow_csv(), 0.2, LONG_COLUMNS),
    "olink": Format("x.tsv", _long("SampleID", "OlinkID", "NPX"), "PyArrow", _arrow_csv(), 0.2),
    "htseq-files": Format("*.tsv", _by_sample(wide=False), "PyArrow", _arrow_each),
    "gdc-files": Format("*.tsv", _by_sample(wide=True), "PyArrow", _arrow_each),
    "maxquant": Format("x.txt", _maxquant, "PyArrow", _arrow_csv(), 0.4),
    "somascan": Format("x.adat", _adat, "PyArrow", _arrow_csv(4), 0.4),
    "parquet": Format("x.parquet", _parquet, "PyArrow", pq.read_table),
    "excel": Format("x.xlsx", lambda path, s, f: _frame(s, f).T.to_excel(path), "calamine", _calamine, 0.03),
    "anndata": Format("x.h5ad", _anndata, "h5py", _h5py),
    "vcf": Format("x.vcf.gz", _vcf, "cyvcf2", _cyvcf2),
    "plink": Format("x.bed", _plink, "bed-reader", _bed_reader),
}
