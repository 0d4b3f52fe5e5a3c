"""The columns that describe a variant in a VCF, and so in PLINK 2's .pvar."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from survcore.readers.cells import PLAIN
from survcore.readers.genotypes.file import Variant, allele_name

# An overlapping deletion, which has a line of its own, and the ways to write "any other allele".
PLACEHOLDERS = {"*", "<*>", "<NON_REF>", "<X>", "<*:DEL>"}
PLACEHOLDER_NOTE = "ALT allele(s) such as * and <NON_REF> are no variants, and so no features"
_PASSED = {"PASS", "GENOTYPED", "GENOTYPED_ONLY", "TYPED", "IMPUTED", "."}  # Minimac marks typed variants in FILTER
_QUALITY_KEYS = ("R2", "DR2", "INFO", "RSQ", "Rsq", "INFO_SCORE", "IMPINFO")
_QUALITIES = [re.compile(rf"(?:^|;){key}=(?!\.(?:;|$))([^;]*)") for key in _QUALITY_KEYS]
_NUMBER = re.compile(PLAIN)


class Site(NamedTuple):
    chromosome: str
    position: str
    identifier: str
    reference: str
    alternatives: list[str]
    filters: str
    info: str

    @property
    def label(self) -> str:
        return f"{self.chromosome}:{self.position}:{self.reference}"

    @property
    def placeholders(self) -> int:
        return sum(map(PLACEHOLDERS.__contains__, self.alternatives))

    def variants(self, record: int, offset: int = 0) -> Iterator[Variant]:
        """One for each ALT allele."""
        reason = _failure(self.filters)
        count = len(self.alternatives)
        qualities = self._imputation_qualities(count) if self.info else [""] * count
        for number, allele in enumerate(self.alternatives, 1):
            if allele not in PLACEHOLDERS:
                name = allele_name(self.identifier, self.label, allele, count)
                annotations = self.chromosome, self.position, allele, self.reference, qualities[number - 1]
                yield Variant(name, annotations, (record, number, offset), reason)

    def _imputation_qualities(self, count: int) -> list[str]:
        """The file gives one for the site, for each ALT, or for REF and each ALT."""
        for pattern in _QUALITIES:
            found = pattern.search(self.info)
            if found:
                texts = [f"{float(score):g}" if _NUMBER.fullmatch(score) else "" for score in found[1].split(",")]
                return texts[-count:] if len(texts) >= count else texts[:1] * count
        return [""] * count


@lru_cache(maxsize=256)
def _failure(filters: str) -> str | None:
    failed = [name for name in filters.split(";") if name.upper() not in _PASSED]
    return f"Failed the VCF's FILTER ({';'.join(failed)})" if failed else None
