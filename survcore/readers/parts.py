"""Many files as one matrix. Files that share samples hold different features; the others hold different samples."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from survcore.errors import InputError
from survcore.readers.files import suffix
from survcore.readers.formats import format_of, with_companions
from survcore.readers.grid import NoRows
from survcore.readers.layouts import maf
from survcore.readers.matrix import Block, IsSample, Matrix
from survcore.readers.matrix_checks import distinct_samples
from survcore.readers.paths import files_of, label_of, sample_names
from survcore.readers.sample_join import Join, joined_blocks
from survcore.readers.single_samples import read_single_samples
from survcore.study.sources import MatrixSource
from survcore.study.wording import examples

Part = tuple[Path, Matrix]
_MOST_NOTES = 12


def part_files(source: MatrixSource) -> list[Path]:
    """One file for each part. A pattern may also match those that go with it, as PLINK's .bim does."""
    parts: dict[tuple[Path, ...], Path] = {}
    for path in files_of(source):
        parts.setdefault(tuple(with_companions(source.for_file(path))), path)
    return list(parts.values())


def read_parts(source: MatrixSource, is_sample: IsSample) -> Matrix:
    files = files_of(source)
    names = sample_names(files, is_sample)
    named = [path for path, name in zip(files, names, strict=True) if is_sample(name)]
    if named and _holds_one_sample(source.for_file(named[0])):
        return read_single_samples(source, files, names, is_sample)
    parts: list[Part] = []
    empty: list[NoRows] = []
    for path in part_files(source):
        one = source.for_file(path)
        try:
            matrix = format_of(one).read(one, is_sample)
        except NoRows as error:
            empty.append(error)
        except InputError as error:
            advice = f" If each file is one sample's, its name must give the ID; they are {examples(names)}."
            raise InputError(f"{error}{'' if parts or named else advice}") from None
        else:
            parts.append((path, replace(matrix, samples=distinct_samples(path.name, matrix.samples, is_sample))))
    # A sample without mutations has a list without rows.
    if empty and not (parts and parts[0][1].mutation_list):
        raise empty[0]
    _refuse_mixed_kinds(parts)
    return _combined(source, parts, is_sample)


def _holds_one_sample(source: MatrixSource) -> bool:
    """Whether a file that is named like a sample needs that name, since it does not name its samples itself."""
    kind = format_of(source)
    if source.orientation or source.sample_column or "value_column" not in kind.keys:
        return False
    try:
        return not maf.is_maf(kind.grid())
    except NoRows:
        return source.profiled is None


def _refuse_mixed_kinds(parts: Sequence[Part]) -> None:
    first_path, first = parts[0]
    for path, matrix in parts:
        if (matrix.genotypes, matrix.mutation_list) != (first.genotypes, first.mutation_list):
            raise InputError(f"{first_path.name} and {path.name} hold different kinds of data. Narrow `path`.")


def _combined(source: MatrixSource, parts: list[Part], is_sample: IsSample) -> Matrix:
    label = label_of(source)
    first = parts[0][1]
    groups = _sharing_samples(parts, is_sample)
    stacks = [_stacked(group) for group in groups]
    samples = [sample for stack in stacks for sample in stack.samples]
    notes: list[str] = []

    def joined() -> Iterator[Block]:
        join = Join(len(samples), 0.0 if first.mutation_list else np.nan)
        start = 0
        for group, stack in zip(groups, stacks, strict=True):
            join.add(group[0][0].name, slice(start, start + len(stack.samples)), stack.blocks())
            start += len(stack.samples)
        if first.mutation_list:
            return join.blocks(only_shared=False)
        return joined_blocks(join, label, source.differing_features, notes)

    def blocks() -> Iterator[Block]:
        yield from stacks[0].blocks() if len(stacks) == 1 else joined()
        notes.extend(notes_of_parts(label, [(path, matrix.notes) for path, matrix in parts]))

    if first.mutation_list and len(groups) < len(parts):
        (one, _), (other, _), *_ = next(group for group in groups if len(group) > 1)
        raise InputError(f"{one.name} and {other.name} list mutations of the same sample. Keep one list for each.")
    sequenced = [matrix.sequenced for _, matrix in parts]
    batches = [stack.batches or [""] * len(stack.samples) for stack in stacks]
    return replace(
        first,
        samples=samples,
        blocks=blocks,
        notes=notes,
        files=stacks[0].files if len(stacks) == 1 else (),
        sequenced=[name for names in sequenced for name in names] if all(sequenced) else [],
        batches=[batch for each in batches for batch in each] if any(stack.batches for stack in stacks) else [],
    )


def _sharing_samples(parts: list[Part], is_sample: IsSample) -> list[list[Part]]:
    """The files in groups, between which no sample of the study is shared. Controls may stand in all."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    first_part: dict[str, int] = {}
    pairs = set()
    for number, (_, matrix) in enumerate(parts):
        shared = {first_part.setdefault(sample, number): sample for sample in filter(is_sample, matrix.samples)}
        pairs |= {(number, earlier) for earlier in (*shared, number)}
    links = coo_array((np.ones(len(pairs)), tuple(zip(*pairs, strict=True))), (len(parts), len(parts)))
    groups: dict[int, list[Part]] = {}
    for part, group in zip(parts, connected_components(links, directed=False)[1].tolist(), strict=True):
        groups.setdefault(group, []).append(part)
    return list(groups.values())


def _stacked(parts: list[Part]) -> Matrix:
    """One file's features after another's. A sample that a file lacks is missing for its features."""
    if len(parts) == 1:
        return parts[0][1]
    samples = pd.Index(list(dict.fromkeys(sample for _, matrix in parts for sample in matrix.samples)))
    places = [samples.get_indexer(matrix.samples) for _, matrix in parts]

    def blocks() -> Iterator[Block]:
        # Every block must have the same annotations. Those of genotypes follow from the format.
        alike = parts[0][1].genotypes and len({suffix(path) for path, _ in parts}) == 1
        firsts = (next(matrix.blocks(), None) for _, matrix in (parts[:1] if alike else parts))
        kinds = {name: kind for found in firsts if found for name, kind in found.annotations.dtypes.items()}
        for (_, matrix), own in zip(parts, places, strict=True):
            in_order = np.array_equal(own, np.arange(len(samples)))
            for found in matrix.blocks():
                values = found.values
                if not in_order:
                    values = np.full((len(samples), len(found.features)), np.nan, order="F")
                    values[own] = found.values
                annotations = found.annotations.reindex(columns=list(kinds)).astype(kinds)
                yield found._replace(values=values, annotations=annotations)

    batches: list[dict[str, None]] = [{} for _ in samples]
    for (_, matrix), own in zip(parts, places, strict=True):
        for place, batch in zip(own, matrix.batches, strict=False):
            batches[place][batch] = None
    labels = [" + ".join(filter(None, found)) for found in batches]
    files = [(file, own) for (_, matrix), own in zip(parts, places, strict=True) for file, _ in matrix.files]
    return Matrix(
        samples.tolist(), blocks, batches=labels if any(labels) else [], files=files if len(files) == len(parts) else ()
    )


def notes_of_parts(label: str, parts: Sequence[tuple[Path, list[str]]]) -> list[str]:
    """Without the files' names, which may be people's."""
    notes = [note.replace(path.name, f"One of {label}") for path, own in parts for note in own]
    distinct = list(dict.fromkeys(notes))
    more = len(distinct) - _MOST_NOTES
    if more <= 0:
        return distinct
    return [*distinct[:_MOST_NOTES], f"{label}: {more:,} more such notes are not shown."]
