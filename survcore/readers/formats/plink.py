"""PLINK's binary files, through its own pgenlib: copies of allele 1 of a .bed, and of each ALT allele of a .pgen."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from survcore.errors import InputError
from survcore.readers.files import import_extra, read_lines, reading
from survcore.readers.genotypes.file import GenotypeFile, Places, Read, Variant
from survcore.readers.genotypes.sites import PLACEHOLDER_NOTE, Site

_FAM = ["FID", "IID", "PAT", "MAT", "SEX", "PHENO1"]
_BIM = ["CHROM", "ID", "CM", "POS", "ALT", "REF"]


class Plink(GenotypeFile):
    name = "plink"
    suffixes: ClassVar[tuple[str, ...]] = (".bed", ".bim", ".fam")
    has_quality = False
    # The endings that the files of genotypes, variants and samples may have.
    endings: ClassVar[tuple[tuple[str, ...], ...]] = ((".bed",), (".bim",), (".fam",))
    counted = "allele 1, the fifth column of {variants}"
    precision: ClassVar[type] = np.int8

    def files(self) -> list[Path]:
        named = self.path.with_suffix("") if self.path.suffix == ".zst" else self.path
        files = []
        for endings in self.endings:
            candidates = [named.with_name(named.stem + ending) for ending in endings]
            files.append(next(filter(Path.is_file, candidates), candidates[0]))
            if not files[-1].is_file():
                trio = "{}, {} and {}".format(*self.suffixes)
                raise InputError(f"{files[-1]} does not exist. PLINK's {trio} files must lie side by side.")
        return files

    @cached_property
    def samples(self) -> list[str]:
        import_extra("pgenlib", "plink", self.path)
        return [row["IID"] for row in _rows(self.files()[2], _FAM, ("#FID", "#IID"), ["IID"])]

    def variants(self) -> Iterator[Variant]:
        genotypes, variants, _ = self.files()
        count = placeholders = 0
        expected = self._reader.get_variant_ct()
        is_pgen = genotypes.suffix == ".pgen"
        for row in _rows(variants, _BIM, ("#CHROM",), ["CHROM", "POS", "ID", "REF", "ALT"]):
            alternatives = row["ALT"].split(",") if is_pgen else [row["ALT"]]
            filters = row.get("FILTER", ".")
            info = row.get("INFO", "")
            site = Site(row["CHROM"], row["POS"], row["ID"], row["REF"], alternatives, filters, info)
            yield from site.variants(count)
            placeholders += site.placeholders
            count += 1
            if count > expected:
                raise self._mismatch()
        if count != expected:
            raise self._mismatch()
        self.notes.append(f"{genotypes.name}: values are copies of {self.counted.format(variants=variants.name)}.")
        if placeholders:
            self.notes.append(f"{genotypes.name}: {placeholders:,} {PLACEHOLDER_NOTE}.")

    def _mismatch(self) -> InputError:
        genotypes, variants, samples = self.files()
        count = sum(1 for _ in _rows(variants, _BIM, ("#CHROM",), []))
        return InputError(
            f"{genotypes.name} does not have the size of {count:,} variants ({variants.name}) in {len(self.samples):,} "
            f"samples ({samples.name}). Copy the three files again, from one PLINK run."
        )

    @cached_property
    def _reader(self) -> Any:
        bed = self.files()[0]
        if (bed.stat().st_size - 3) % math.ceil(len(self.samples) / 4):
            raise self._mismatch()
        with reading(bed, "PLINK", RuntimeError):
            return import_extra("pgenlib", "plink", bed).PgenReader(os.fsencode(bed), len(self.samples))

    @contextmanager
    def opened(self, columns: NDArray[np.intp]) -> Iterator[Read]:
        self._reader.change_sample_subset(None if len(columns) == len(self.samples) else columns.astype(np.uint32))
        yield partial(self._read, len(columns))

    def _read(self, samples: int, places: Places) -> NDArray:
        values: NDArray = np.empty((len(places), samples), self.precision)
        read = self._reader.read if self.precision is np.int8 else self._reader.read_dosages
        with reading(self.path, "PLINK", RuntimeError):
            for row, (record, allele, _) in zip(values, places.tolist(), strict=True):
                read(record, row, allele)
        return values


class Plink2(Plink):
    name = "plink2"
    suffixes = (".pgen", ".pvar", ".psam")
    has_quality = True
    endings = ((".pgen",), (".pvar", ".pvar.zst", ".bim"), (".psam", ".fam"))
    counted = "the ALT allele"
    precision = np.float32  # holds its dosages exactly

    @cached_property
    def _reader(self) -> Any:
        pgenlib = import_extra("pgenlib", "plink", self.path)
        pgen, pvar, _ = self.files()
        # Only the .pvar says how many alleles each variant has.
        with reading(pvar, "PLINK", RuntimeError):
            alleles = pgenlib.PvarReader(os.fsencode(pvar), omit_chrom=True, omit_pos=True)
        with reading(pgen, "PLINK", RuntimeError), alleles:
            return pgenlib.PgenReader(os.fsencode(pgen), len(self.samples), pvar=alleles)


def _rows(path: Path, columns: list[str], headers: tuple[str, ...], needed: list[str]) -> Iterator[dict[str, str]]:
    """`columns` are PLINK 1's, which hold unless a line that starts with one of the `headers` names others."""
    started = False
    for number, line in read_lines(path):
        fields = line.split()
        if not started and line.startswith(headers):
            columns = line[1:].split()
            lacking = [name for name in needed if name not in columns]
            if lacking:
                raise InputError(f"{path.name} has no column {lacking[0]}. Write it again with PLINK.")
        elif fields and (started or not line.startswith("#")):
            started = True
            if len(fields) != len(columns):
                fields = line.split("\t")  # INFO may hold a space
            if len(fields) != len(columns):
                raise InputError(
                    f"{path.name}, line {number} has {len(line.split())} fields, not {len(columns)}. "
                    "Write it again with PLINK."
                )
            yield dict(zip(columns, fields, strict=True))
