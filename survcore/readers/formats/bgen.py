"""BGEN, through the package bgen: the expected copies of each allele but the first."""

import glob
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from survcore.errors import InputError
from survcore.readers.files import import_extra, read_lines, reading
from survcore.readers.genotypes.file import GenotypeFile, Places, Read, Variant, allele_name


class Bgen(GenotypeFile):
    name = "bgen"
    suffixes = (".bgen",)
    precision = np.float32

    def files(self) -> list[Path]:
        """UK Biobank adds the number of samples to the name of its .sample file."""
        beside = [*filter(Path.is_file, [self.path.with_suffix(".sample")])]
        beside = beside or sorted(self.path.parent.glob(f"{glob.escape(self.path.stem)}_s[0-9]*.sample"))
        if len(beside) > 1:
            raise InputError(f"{beside[0].name} and {beside[1].name} both go with {self.path.name}. Keep the newer.")
        return [self.path, *beside]

    @contextmanager
    def _open(self) -> Iterator[Any]:
        bgen = import_extra("bgen", "bgen", self.path)
        with reading(self.path, "BGEN", Exception), bgen.BgenReader(self.path.absolute(), delay_parsing=True) as file:
            yield file

    @cached_property
    def samples(self) -> list[str]:
        with self._open() as file:
            count = file.header.nsamples
            own = file.samples if file.header.has_sample_ids else None
        _, *beside = self.files()
        if not beside:
            if own is None:
                raise InputError(f"{self.path.name} holds no sample IDs. Put {self.path.stem}.sample beside it.")
            return own
        listed = _listed_samples(beside[0])
        if len(listed) != count:
            raise InputError(
                f"{beside[0].name} lists {len(listed):,} samples, but {self.path.name} has {count:,}. "
                "Use the .sample file that came with it."
            )
        if own and own != listed and set(own) == set(listed):
            raise InputError(
                f"{beside[0].name} has the samples of {self.path.name} in another order. Restore it, or remove it."
            )
        return listed

    def variants(self) -> Iterator[Variant]:
        with self._open() as file:
            for record, variant in enumerate(file):
                first, *others = variant.alleles
                identifier = variant.varid if variant.rsid in ("", ".") else variant.rsid
                site = f"{variant.chrom}:{variant.pos}:{first}"
                for number, allele in enumerate(others, 1):
                    annotations = variant.chrom, str(variant.pos), allele, first, ""
                    name = allele_name(identifier, site, allele, len(others))
                    yield Variant(name, annotations, (record, number, variant.fileoffset))
        self.notes.append(f"{self.path.name}: values are expected copies of each variant's second allele.")

    @contextmanager
    def opened(self, columns: NDArray[np.intp]) -> Iterator[Read]:
        with self._open() as file:
            first = next(file, None)

            def read(places: Places) -> NDArray:
                values: NDArray = np.empty((len(places), len(columns)), self.precision)
                for row, (_, allele, offset) in enumerate(places.tolist()):
                    copies = _copies(_at_offset(first, offset), allele)
                    values[row] = copies if len(copies) == len(columns) else copies.take(columns)
                return values

            yield read


def _at_offset(variant: Any, offset: int) -> Any:
    """Another variant of the same file. Asking for it by number would pass through the whole file in each job."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # that the file must stay open
        rebuild, (stream, _, *rest) = variant.__reduce__()
    return rebuild(stream, offset, *rest)


def _copies(variant: Any, allele: int) -> NDArray[np.float32]:
    """A haploid dosage counts twice, as in PLINK."""
    alleles = len(variant.alleles)
    copies = variant.alt_dosage if alleles == 2 else _of_many(variant, allele, alleles)
    ploidy = variant.ploidy
    if ploidy.max() > 2:
        raise ValueError(f"a sample has over two copies of {variant.chrom}:{variant.pos}")
    if ploidy.min() < 2:
        copies[ploidy == 1] *= 2
        copies[ploidy == 0] = np.nan
    return copies


def _of_many(variant: Any, allele: int, alleles: int) -> NDArray[np.float32]:
    """Phased, each haplotype has a column for each allele. Unphased, the pairs are 00, 01, 11, 02, 12, 22 and so on."""
    probabilities = variant.probabilities
    haploid = variant.ploidy < 2
    if haploid.all():
        return probabilities[:, allele].copy()
    if variant.is_phased:
        diploid = probabilities[:, allele] + probabilities[:, alleles + allele]
    else:
        in_pair = [(low == allele) + (high == allele) for high in range(alleles) for low in range(high + 1)]
        diploid = probabilities[:, : len(in_pair)] @ np.array(in_pair, np.float32)
    return np.where(haploid, probabilities[:, allele], diploid)


def _listed_samples(path: Path) -> list[str]:
    """Under the header stands a line of the columns' types. The ID is ID_2, or else the first column."""
    rows = [(number, line.split()) for number, line in read_lines(path) if line.strip()]
    if len(rows) < 2 or rows[1][1][0] != "0":
        raise InputError(f"{path.name} lacks the second line of a .sample file, which starts with 0. Restore it.")
    header = [name.upper() for name in rows[0][1]]
    column = header.index("ID_2") if "ID_2" in header else 0
    for number, fields in rows:
        if len(fields) != len(header):
            raise InputError(f"{path.name}, line {number} has {len(fields)} fields, not {len(header)}. Correct it.")
    return [fields[column] for _, fields in rows[2:]]
