"""VCF, through cyvcf2: the dosage of each alternative allele or, without dosages, its count in the calls."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cached_property, partial
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from survcore.errors import InputError
from survcore.readers import limits
from survcore.readers.files import UNPACKERS, import_extra, read_lines, reading
from survcore.readers.genotypes.file import GenotypeFile, Places, Read, Variant
from survcore.readers.genotypes.lines import is_bgzf, line_finder, lines_with_offsets, refuse_cut_bgzf
from survcore.readers.genotypes.sites import PLACEHOLDER_NOTE, Site

# In cyvcf2's array of calls.
_NOT_CALLED = -1
_NO_COPY = -2
_AUTOSOMES = {str(number) for number in range(1, 23)}
_NOTES = {
    "placeholders": PLACEHOLDER_NOTE,
    "unknown ploidy": "variant(s) off the autosomes lack GT to show who is haploid, so their DS is not doubled",
}
_SITE_COLUMNS = 9  # with FORMAT
_ONLY_ERRORS = 1  # htslib would warn of an undeclared contig again for each block


class Vcf(GenotypeFile):
    name = "vcf"
    suffixes = (".vcf",)
    keys = ("measure",)

    @cached_property
    def samples(self) -> list[str]:
        refuse_cut_bgzf(self.path)
        with self._parser([]) as file:
            return list(file.samples)

    @property
    def can_seek(self) -> bool:
        return self.path.suffix.lower() not in UNPACKERS or is_bgzf(self.path)

    @cached_property
    def _header(self) -> list[str]:
        lines = []
        for _, line in read_lines(self.path):
            if line and not line.startswith("#"):
                break
            lines.append(line)
            if line.startswith("#CHROM"):
                return lines
        raise InputError(f"{self.path.name} cannot be read as VCF: it has no #CHROM line. Is it another format?")

    @cached_property
    def _measure(self) -> str:
        measure = getattr(self.source, "measure", None) or ""
        if measure.upper() not in ("", "DS", "GT"):
            raise InputError(f"`measure` of {self.path.name} is {measure!r}. Use DS (dosages) or GT (calls).")
        return measure.upper()

    def _field(self, present: list[str]) -> str:
        return self._measure or ("DS" if "DS" in present else "GT")

    def variants(self) -> Iterator[Variant]:
        tally: Counter[str] = Counter()
        for number, offset, fields in self._records():
            chromosome, position, identifier, reference, alternatives, _, filters, info, keys = fields
            site = Site(chromosome, position, identifier, reference, alternatives.split(","), filters, info)
            tally["placeholders"] += site.placeholders
            if site.placeholders == len(site.alternatives):
                continue
            present = keys.split(":")
            field = self._field(present)
            if field not in present:
                raise InputError(
                    f"{self.path.name}: variant {site.label} has no {field} field. Set `measure` to one it has."
                )
            tally[field] += 1
            tally["unknown ploidy"] += "GT" not in present and _may_be_haploid(chromosome)
            yield from site.variants(number, offset)
        counts = " and ".join(f"{field} for {tally[field]:,}" for field in ("DS", "GT") if tally[field]) or "no"
        self.notes.append(f"{self.path.name}: values are copies of the ALT allele, from {counts} variant(s).")
        self.notes.extend(f"{self.path.name}: {tally[key]:,} {what}." for key, what in _NOTES.items() if tally[key])

    def _records(self) -> Iterator[tuple[int, int, list[str]]]:
        """Each variant's line number and offset, and the fields before its calls."""
        last = len(self._header)
        for number, offset, line in lines_with_offsets(self.path):
            if number <= len(self._header):
                continue
            if not line.strip():
                limits.enforce(self.path.name, "empty rows", number - last, limits.EMPTY_ROWS, "Delete them.")
                continue
            if number > last + 1:
                raise InputError(f"{self.path.name}, line {last + 1} is empty. Delete it.")
            fields = line.split(b"\t", _SITE_COLUMNS)[:-1]
            if len(fields) < _SITE_COLUMNS:
                raise self._damaged(number)
            try:
                yield number, offset, [field.decode() for field in fields]
            except UnicodeDecodeError:
                raise InputError(f"{self.path.name}, line {number} is not UTF-8 text. Save it as UTF-8.") from None
            last = number

    def _damaged(self, number: int) -> InputError:
        return InputError(f"{self.path.name}, line {number} lacks or adds fields. Was the file cut short, or edited?")

    @contextmanager
    def opened(self, columns: NDArray[np.intp]) -> Iterator[Read]:
        with line_finder(self.path) as find:
            yield partial(self._read, find, columns)

    def _read(self, find: Callable[[int, int], bytes], columns: NDArray[np.intp], places: Places) -> NDArray:
        wanted: dict[tuple[int, int], list[tuple[int, int]]] = {}
        for row, (number, allele, offset) in enumerate(places.tolist()):
            wanted.setdefault((number, offset), []).append((row, allele))
        tabs = self._header[-1].count("\t")
        lines = [self._vetted(number, find(number, offset), tabs) for number, offset in wanted]
        values = np.empty((len(places), len(columns)))
        with self._parser(lines) as file:
            for (number, _), rows in wanted.items():
                with reading(self.path, f"VCF at line {number}", Exception):
                    copies = self._copies(next(file))
                for row, allele in rows:
                    values[row] = copies[:, allele - 1].take(columns)
        return values

    def _vetted(self, number: int, line: bytes, tabs: int) -> bytes:
        """htslib reads an empty dosage as 0, and ends a line at a NUL."""
        codes = np.frombuffer(line.split(b"\t", _SITE_COLUMNS)[-1], np.uint8)
        breaks = np.concatenate([[True], (codes == ord("\t")) | (codes == ord(":")), [True]])
        if line.count(b"\t") != tabs or (breaks[1:] & breaks[:-1]).any() or b"\0" in line:
            raise self._damaged(number)
        return line

    @contextmanager
    def _parser(self, lines: list[bytes]) -> Iterator[Any]:
        """cyvcf2 cannot seek without an index, so it gets the header and the wanted lines as a file of their own."""
        cyvcf2 = import_extra("cyvcf2", "vcf", self.path)
        cyvcf2.cyvcf2.set_htslib_log_level(_ONLY_ERRORS)
        with NamedTemporaryFile(suffix=".vcf") as excerpt:
            excerpt.writelines(line + b"\n" for line in (*map(str.encode, self._header), *lines))
            excerpt.flush()
            # cyvcf2 raises bare Exceptions.
            with reading(self.path, "VCF", Exception), closing(cyvcf2.VCF(excerpt.name)) as file:
                yield file

    def _copies(self, variant: Any) -> np.ndarray:
        """Samples × ALT alleles."""
        alternatives = max(len(variant.ALT), 1)
        if self._field(variant.FORMAT) == "GT":
            return _counts(variant, _calls(variant), alternatives)
        values = _dosages(variant)
        if values.shape[1] != alternatives and not np.isnan(values).all():
            site = f"{variant.CHROM}:{variant.POS}:{variant.REF}"
            raise InputError(f"{self.path.name}: variant {site} lacks a DS for each ALT allele. Set `measure: GT`.")
        if np.isinf(values).any():
            raise ValueError("a dosage is infinite")
        values = np.broadcast_to(values[:, :alternatives], (len(values), alternatives))
        return _with_calls(variant, values) if "GT" in variant.FORMAT else values


def _dosages(variant: Any) -> np.ndarray:
    stored = variant.format("DS")
    if stored.dtype.kind in "US":
        raise ValueError("its header does not declare DS as a number")
    with np.errstate(invalid="ignore"):  # htslib's missing value is a signalling NaN
        dosages = stored.astype(float).round(6)  # the decimals that were written, before single precision
        return np.where(dosages < 0, np.nan, dosages)


def _with_calls(variant: Any, dosages: np.ndarray) -> np.ndarray:
    """The dosages on a scale of two copies. PLINK 2 writes none where the call is certain."""
    if not (_may_be_haploid(variant.CHROM) or np.isnan(dosages).any()):
        return dosages
    calls = _calls(variant)
    haploid = _haploid(calls)
    if haploid.any():
        called = calls[0] >= 0
        # A lone `.` can also stand for a missing pair of alleles.
        haploid &= called | (_may_be_haploid(variant.CHROM) & (dosages <= 1).all(axis=1))
        if not (dosages[haploid] > 1).any():  # or else the file has doubled them itself
            dosages = np.where(haploid[:, None], 2 * dosages, dosages)
    absent = np.isnan(dosages)
    if absent.any():
        dosages = np.where(absent, _counts(variant, calls, dosages.shape[1]), dosages)
    return dosages


def _calls(variant: Any) -> np.ndarray:
    """A row for each chromosome copy, and a column for each sample."""
    return np.ascontiguousarray(variant.genotype.array().T[:-1])


def _haploid(calls: np.ndarray) -> np.ndarray:
    return (calls[1:] == _NO_COPY).all(axis=0)


def _may_be_haploid(chromosome: str) -> bool:
    return chromosome.lower().removeprefix("chr") not in _AUTOSOMES


def _counts(variant: Any, calls: np.ndarray, alternatives: int) -> np.ndarray:
    """A haploid call counts twice, as in PLINK's files."""
    if calls.max() > alternatives:
        raise ValueError(f"a call at {variant.CHROM}:{variant.POS} names an allele that ALT does not list")
    counts = np.array([(calls == allele).sum(axis=0) for allele in range(1, alternatives + 1)], float)
    if calls.min() < 0 or len(calls) == 1:
        counts[:, _haploid(calls)] *= 2
        counts[:, (calls == _NOT_CALLED).any(axis=0) | (calls[0] < 0)] = np.nan
    return counts.T
