"""VCF, through cyvcf2: the dosage of each alternative allele or, without dosages, its count in the calls."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any

import numpy as np

from survcore.errors import InputError
from survcore.readers import limits
from survcore.readers.cells import PLAIN
from survcore.readers.files import import_extra, read_lines, reading
from survcore.readers.formats.base import Format
from survcore.readers.matrix import Block, IsSample, Matrix, block
from survcore.study.sources import MatrixSource

_ANNOTATIONS = ("chromosome", "position", "effect_allele", "other_allele", "imputation_quality")
# An overlapping deletion, which has a line of its own, and the ways to write "any other allele".
_PLACEHOLDERS = {"*", "<*>", "<NON_REF>", "<X>", "<*:DEL>"}
_PASSED = {"PASS", "GENOTYPED", "GENOTYPED_ONLY", "TYPED", "IMPUTED", "."}  # Minimac marks typed variants in FILTER
_NOT_CALLED, _NO_COPY = -1, -2  # in cyvcf2's array of calls
_AUTOSOMES = {str(number) for number in range(1, 23)}
_NOTES = {
    "placeholders": "ALT allele(s) such as * and <NON_REF> are no variants, and so no features",
    "unknown ploidy": "variant(s) off the autosomes lack GT to show who is haploid, so their DS is not doubled",
}
_Allele = tuple[str, np.ndarray, tuple, str | None]  # its name, copies, annotations, and why it is left out
_BGZF_START, _BGZF_END = b"BC\x02\x00", bytes.fromhex("1b0003000000000000000000")


class Vcf(Format):
    name = "vcf"
    suffixes = (".vcf",)
    keys = ("measure",)

    def matrix(self, source: MatrixSource, is_sample: IsSample) -> Matrix:
        measure = (source.measure or "").upper()
        if measure not in ("", "DS", "GT"):
            raise InputError(f"`measure` of {self.path.name} is {source.measure!r}. Use DS (dosages) or GT (calls).")
        self._cyvcf2 = import_extra("cyvcf2", "vcf", self.path)
        self._header(read_lines(self.path))
        self._check_end()
        with self._open() as file:
            samples = list(file.samples)
        notes: list[str] = []

        def blocks() -> Iterator[Block]:
            lines = self._variant_lines()
            tally: Counter[str] = Counter()
            with self._open() as file:
                variants = self._variants(file, lines)
                alleles = (allele for variant in variants for allele in self._alleles(variant, measure, tally))
                while found := list(islice(alleles, min(limits.per_block(len(samples)), 50_000))):
                    names, values, annotations, failures = zip(*found, strict=True)
                    columns = dict(zip(_ANNOTATIONS, zip(*annotations, strict=True), strict=True))
                    yield block(list(names), np.array(values).T, columns, list(failures))
            counts = " and ".join(f"{field} for {tally[field]:,}" for field in ("DS", "GT") if tally[field]) or "no"
            notes.append(f"{self.path.name}: values are copies of the ALT allele, from {counts} variant(s).")
            notes.extend(f"{self.path.name}: {tally[key]:,} {what}." for key, what in _NOTES.items() if tally[key])

        return Matrix(samples, blocks, genotypes=True, notes=notes)

    @contextmanager
    def _open(self) -> Iterator[Any]:
        # cyvcf2 raises bare Exceptions. An absolute path keeps htslib from taking the name for a URL.
        with reading(self.path, "VCF", Exception), closing(self._cyvcf2.VCF(str(self.path.absolute()))) as file:
            yield file

    def _variants(self, file: Any, lines: range) -> Iterator[Any]:
        for number in lines:
            with reading(self.path, f"VCF at line {number}", Exception):
                variant = next(file)
            yield variant

    def _variant_lines(self) -> range:
        """Vet the text: htslib has no limits, reads an empty dosage as 0, and crashes cyvcf2 on an empty line."""
        lines = read_lines(self.path)
        header, tabs = self._header(lines)
        last = header
        for number, line in lines:
            if not line.strip():
                continue
            place, calls = f"{self.path.name}, line {last + 1}", line.split("\t", 9)[-1].replace(":", "\t")
            if number > last + 1:
                raise InputError(f"{place} is empty. Delete it.")
            if line.count("\t") != tabs or "\t\t" in f"\t{calls}\t":
                raise InputError(f"{place} lacks or adds fields. Was the file cut short, or edited?")
            last = number
        return range(header + 1, last + 1)

    def _header(self, lines: Iterator[tuple[int, str]]) -> tuple[int, int]:
        """The line that names the samples, and how many tabs it has."""
        for number, line in lines:
            if line.startswith("#CHROM"):
                return number, line.count("\t")
        raise InputError(f"{self.path.name} cannot be read as VCF: it has no #CHROM line. Is it another format?")

    def _check_end(self) -> None:
        with self.path.open("rb") as packed:
            if packed.read(16)[12:] == _BGZF_START:
                packed.seek(-len(_BGZF_END), 2)
                if packed.read() != _BGZF_END:
                    raise InputError(f"{self.path.name} lacks bgzip's end marker, so it was cut short. Copy it again.")

    def _alleles(self, variant: Any, measure: str, tally: Counter[str]) -> Iterator[_Allele]:
        site, alternatives = f"{variant.CHROM}:{variant.POS}:{variant.REF}", variant.ALT or ["."]
        tally["placeholders"] += sum(allele in _PLACEHOLDERS for allele in alternatives)
        if set(alternatives) <= _PLACEHOLDERS:
            return
        field = measure or ("DS" if "DS" in variant.FORMAT else "GT")
        if field not in variant.FORMAT:
            raise InputError(f"{self.path.name}: variant {site} has no {field} field. Set `measure` to one it has.")
        tally[field] += 1
        failed = [name for name in variant.FILTERS if name.upper() not in _PASSED]
        reason = f"Failed the VCF's FILTER ({';'.join(failed)})" if failed else None
        if field == "GT":
            values = _counts(variant, _calls(variant), len(alternatives))
        else:
            values = _dosages(variant)
            if values.shape[1] != len(alternatives) and not np.isnan(values).all():
                raise InputError(f"{self.path.name}: variant {site} lacks a DS for each ALT allele. Set `measure: GT`.")
            values = np.broadcast_to(values[:, : len(alternatives)], (len(values), len(alternatives)))
            if "GT" in variant.FORMAT:
                values = _with_calls(variant, values)
            else:
                tally["unknown ploidy"] += _may_be_haploid(variant)
        qualities = _imputation_qualities(variant, len(alternatives))
        for allele, copies, quality in zip(alternatives, values.T, qualities, strict=True):
            name = variant.ID if variant.ID and len(alternatives) == 1 else f"{variant.ID or site}:{allele}"
            if allele not in _PLACEHOLDERS:
                yield name, copies, (variant.CHROM, str(variant.POS), allele, variant.REF, quality), reason


def _imputation_qualities(variant: Any, alternatives: int) -> list[str]:
    """One for each ALT allele. The file gives one for the site, for each ALT, or for REF and each ALT."""
    for key in ("R2", "DR2", "INFO"):
        scores = variant.INFO.get(key)
        if scores is None or isinstance(scores, bool):
            continue
        if not isinstance(scores, tuple):
            scores = str(scores).split(",")  # text, if the header does not declare the key
        texts = [f"{float(score):g}" if re.fullmatch(PLAIN, str(score)) else "" for score in scores]
        return texts[-alternatives:] if len(texts) >= alternatives else texts[:1] * alternatives
    return [""] * alternatives


def _dosages(variant: Any) -> np.ndarray:
    stored = variant.format("DS")
    if stored.dtype.kind in "US":
        raise ValueError("its header does not declare DS as a number")
    with np.errstate(invalid="ignore"):  # htslib's missing value is a signalling NaN
        dosages = stored.astype(float).round(6)  # the decimals that were written, before single precision
        return np.where(dosages < 0, np.nan, dosages)


def _with_calls(variant: Any, dosages: np.ndarray) -> np.ndarray:
    """The dosages on a scale of two copies. PLINK 2 writes none where the call is certain."""
    if not (_may_be_haploid(variant) or np.isnan(dosages).any()):
        return dosages
    calls = _calls(variant)
    if (haploid := _haploid(calls)).any():
        called = calls[0] >= 0
        # A lone `.` can also stand for a missing pair of alleles.
        haploid &= called | (_may_be_haploid(variant) & (dosages <= 1).all(axis=1))
        if not (dosages[haploid] > 1).any():  # or else the file has doubled them itself
            dosages = np.where(haploid[:, None], 2 * dosages, dosages)
    if (absent := np.isnan(dosages)).any():
        dosages = np.where(absent, _counts(variant, calls, dosages.shape[1]), dosages)
    return dosages


def _calls(variant: Any) -> np.ndarray:
    """A row for each chromosome copy, and a column for each sample."""
    return np.ascontiguousarray(variant.genotype.array().T[:-1])


def _haploid(calls: np.ndarray) -> np.ndarray:
    return (calls[1:] == _NO_COPY).all(axis=0)


def _may_be_haploid(variant: Any) -> bool:
    return variant.CHROM.lower().removeprefix("chr") not in _AUTOSOMES


def _counts(variant: Any, calls: np.ndarray, alternatives: int) -> np.ndarray:
    """A haploid call counts twice, as in PLINK's files."""
    if calls.max() > alternatives:
        raise ValueError(f"a call at {variant.CHROM}:{variant.POS} names an allele that ALT does not list")
    counts = np.array([(calls == allele).sum(axis=0) for allele in range(1, alternatives + 1)], float)
    if calls.min() < 0 or len(calls) == 1:
        counts[:, _haploid(calls)] *= 2
        counts[:, (calls == _NOT_CALLED).any(axis=0) | (calls[0] < 0)] = np.nan
    return counts.T
