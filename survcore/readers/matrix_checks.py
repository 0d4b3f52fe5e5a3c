"""Checks that every matrix passes through, whatever its format."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from survcore.errors import InputError
from survcore.readers import limits
from survcore.readers.cells import numeric_codes, tidy_name
from survcore.readers.matrix import Block, IsSample, Matrix
from survcore.readers.paths import label_of
from survcore.readers.summary_rows import UNASSIGNED
from survcore.study.sources import MatrixSource
from survcore.study.wording import examples

_MONTH = "(?:jan|feb|mar|mär|mrz|apr|may|jun|jul|aug|sep|sept|oct|okt|nov|dec|dez)"
_DATE = re.compile(
    rf"\d\d?(?:[-/ ]|\. ?){_MONTH}(?:[-/ ]\d{{2,4}})?|{_MONTH}[-/ ]\d\d|\d{{4}}-\d\d-\d\d(?:[ T][\d:]+)?"
    r"|\d\d?[/.]\d\d?[/.]\d{4}|\d\d?/\d\d?/\d\d",
    re.IGNORECASE,
)


def vetted(matrix: Matrix, source: MatrixSource, is_sample: IsSample) -> Matrix:
    name = label_of(source)
    samples = distinct_samples(name, [tidy_name(sample) for sample in matrix.samples], is_sample)
    codes = numeric_codes(source.missing)
    codes += [float(np.float32(code)) for code in codes if abs(code) < 1e38]  # as single precision stores them

    def blocks() -> Iterator[Block]:
        dates: list[str] = []
        unassigned: list[str] = []
        count = 0
        for found in matrix.blocks():
            summaries = list(filter(UNASSIGNED.fullmatch, found.features))
            if summaries:
                unassigned += summaries
                found = found.take(np.flatnonzero(~np.isin(found.features, summaries)))
            if not found.features:
                continue
            if codes:
                found = found._replace(values=np.where(np.isin(found.values, codes), np.nan, found.values))
            _refuse_infinity(name, samples, found)
            dates += filter(_DATE.fullmatch, found.features)
            count += len(found.features)
            yield found
        if not count:
            raise InputError(" ".join([f"{name} holds no numeric feature.", *matrix.notes]))
        if unassigned:
            matrix.notes.append(
                f"{name}: {examples(unassigned, 20)} count the reads that no feature got. "
                "They are not features, and not part of a library's size."
            )
        if dates:
            matrix.notes.append(
                f"{name}: {len(dates):,} feature name(s) look like dates: {examples(dates)}. A spreadsheet does this "
                "to genes such as MARCH1 and SEPT2; take the names from the original file."
            )
        matrix.notes[:] = dict.fromkeys(matrix.notes)

    return replace(matrix, samples=samples, blocks=blocks)


def distinct_samples(name: str, samples: list[str], is_sample: IsSample) -> list[str]:
    """Refuse a study's sample that is repeated. Others, such as pooled controls, are numbered."""
    if not samples:
        raise InputError(f"{name} holds no samples.")
    limits.enforce(name, "samples", len(samples), limits.SAMPLES, "Check `orientation`.")
    counts = Counter(samples)
    repeated = [sample for sample, count in counts.items() if count > 1 and is_sample(sample)]
    if repeated:
        raise InputError(
            f"{name} repeats the sample {examples(repeated)}. Keep one of each or, if the file has a row for each "
            "sample and feature, set `sample_column`, `feature_column` and `value_column`."
        )
    return [sample if counts[sample] == 1 else f"{sample} (no. {at})" for at, sample in enumerate(samples, 1)]


def _refuse_infinity(name: str, samples: list[str], found: Block) -> None:
    infinite = np.isinf(found.values)
    if infinite.any():
        sample, feature = np.argwhere(infinite)[0]
        raise InputError(
            f"{name}: feature {found.features[feature]!r} is {found.values[sample, feature]} in sample "
            f"{samples[sample]!r}. Correct it, or list it under `missing` if it means no value."
        )
