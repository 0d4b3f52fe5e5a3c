"""Numbered lines travel in batches, so that a file of short lines costs no Python step for each."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from survcore.readers import limits

Line = tuple[int, str]
Batch = tuple[np.ndarray, list[str]]


def unbatched(batches: Iterable[Batch]) -> Iterator[Line]:
    return chain.from_iterable(zip(numbers.tolist(), lines, strict=True) for numbers, lines in batches)


def batched(numbered: Iterable[Line]) -> Iterator[Batch]:
    numbers, lines, size = [], [], 0
    for number, line in numbered:
        numbers.append(number)
        lines.append(line)
        size += len(line) + 1
        if size > limits.BATCH_CHARACTERS:
            yield np.array(numbers), lines
            numbers, lines, size = [], [], 0
    if lines:
        yield np.array(numbers), lines


def regrouped(batches: Iterable[Batch], most: int, at_least: int = 6) -> Iterator[Batch]:
    """Batches of `most` lines, or of fewer if they are long."""
    numbers, lines, size = np.zeros(0, int), [], 0
    for more_numbers, more in batches:
        numbers, size = np.concatenate([numbers, more_numbers]), size + sum(map(len, more))
        lines += more
        while len(lines) >= most or (size > 8 * limits.BLOCK_CELLS and len(lines) >= at_least):
            yield numbers[:most], lines[:most]
            numbers, lines = numbers[most:], lines[most:]
            size = sum(map(len, lines))
    if lines:
        yield numbers, lines
