"""Linear algebra in lanes. The design has `shared` columns, the same in every lane, and then the lanes' `own`."""

import numpy as np

from survcore.engine.jit import inlined, kernel
from survcore.engine.lanes import Lanes, splat, sqrt, where
from survcore.engine.risk_sets import Floats
from survcore.engine.workspace import Array

# Rows go four at a time, which keeps the multipliers busy. Each row that is left over stands for all four.
Four = tuple[Lanes, Lanes, Lanes, Lanes]
_SAME, _NEXT = np.arange(2)  # strides


@inlined
def _four_rows(first: int, stride: int) -> Four:
    return np.uint64(first), np.uint64(first + stride), np.uint64(first + 2 * stride), np.uint64(first + 3 * stride)


@kernel
def combine(shared: Floats, own: Array, coefficients: Array, out: Array) -> None:
    """out = design @ coefficients"""
    combine_rows(shared, own, coefficients, np.intp(0), len(out), out)


@kernel
def combine_rows(shared: Floats, own: Array, coefficients: Array, start: int, end: int, out: Array) -> None:
    whole = end - (end - start) % 4
    for row in range(start, whole, 4):
        _combine_four(shared, own, coefficients, _four_rows(row, _NEXT), out)
    for row in range(whole, end):
        _combine_four(shared, own, coefficients, _four_rows(row, _SAME), out)


@inlined
def _combine_four(shared: Floats, own: Array, coefficients: Array, rows: Four, out: Array) -> None:
    i, j, k, m = rows
    q = shared.shape[1]
    a = b = c = d = splat(0.0)
    for column in range(len(own)):
        factor = coefficients[np.uint64(q + column)]
        a += own[column, i] * factor
        b += own[column, j] * factor
        c += own[column, k] * factor
        d += own[column, m] * factor
    for column in range(q):
        factor = coefficients[column]
        a += shared[i, column] * factor
        b += shared[j, column] * factor
        c += shared[k, column] * factor
        d += shared[m, column] * factor
    out[i] = a
    out[j] = b
    out[k] = c
    out[m] = d


@kernel
def project(shared: Floats, own: Array, values: Array, out: Array) -> None:
    """out = design.T @ values, for as many columns as it has room for."""
    fill(out, splat(0.0))
    add_projections(shared, own, np.intp(0), values, out, None, None)


@kernel
def add_projections(
    shared: Floats, own: Array, offset: int, values: Array, out: Array, others: Array | None, others_out: Array
) -> None:
    """Add what the rows from `offset` on give to `project`: of one vector, or of two with one reading of the design."""
    whole = len(values) - len(values) % 4
    for k in range(0, whole, 4):
        _project_four(shared, own, offset, k, _NEXT, values, out, others, others_out)
    for k in range(whole, len(values)):
        _project_four(shared, own, offset, k, _SAME, values, out, others, others_out)


@inlined
def _project_four(
    shared: Floats,
    own: Array,
    offset: int,
    first: int,
    stride: int,
    values: Array,
    out: Array,
    others: Array | None,
    others_out: Array,
) -> None:
    q = shared.shape[1]
    i, j, k, m = _four_rows(offset + first, stride)
    one = _four_values(values, first, stride)
    if others is not None:
        two = _four_values(others, first, stride)
    for column in range(min(q, len(out))):
        cells = shared[i, column], shared[j, column], shared[k, column], shared[m, column]
        out[column] += _inner(one, cells)
        if others is not None:
            others_out[column] += _inner(two, cells)
    for column in range(len(out) - q):
        lanes = own[column, i], own[column, j], own[column, k], own[column, m]
        out[np.uint64(q + column)] += _inner(one, lanes)
        if others is not None:
            others_out[np.uint64(q + column)] += _inner(two, lanes)


@inlined
def _four_values(values: Array, first: int, stride: int) -> Four:
    """A row that stands for four counts once."""
    i, j, k, m = _four_rows(first, stride)
    zero = splat(0.0)
    return (values[i], values[j], values[k], values[m]) if stride else (values[i], zero, zero, zero)


@inlined
def _inner(a: Four, b: Four) -> Lanes:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]


@kernel
def dot(a: Array, b: Array, count: int) -> Lanes:
    w = x = y = z = splat(0.0)  # four sums, so that each need not wait for the last
    for i in range(3, count, 4):
        w = w + a[i - 3] * b[i - 3]
        x = x + a[i - 2] * b[i - 2]
        y = y + a[i - 1] * b[i - 1]
        z = z + a[i] * b[i]
    for i in range(count - count % 4, count):
        w += a[i] * b[i]
    return (w + x) + (y + z)


@kernel
def fill(out: Array, value: Lanes) -> None:
    for i in range(len(out)):
        out[i] = value


@kernel
def copy(values: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] = values[i]


@kernel
def factorise(matrix: Array, floor: Array, count: int, out: Array) -> None:
    """Cholesky's factor of the leading block, with the diagonal inverted. Pivots under `floor` are left out."""
    extend_factor(matrix, floor, np.intp(0), count, out)


@kernel
def extend_factor(matrix: Array, floor: Array, first: int, count: int, out: Array) -> None:
    """`factorise`, where the rows before the `first` are done."""
    for i in range(first, count):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= out[i, k] * out[j, k]
            out[i, j] = rest * out[j, j] if j < i else where(rest > floor[i], 1.0 / sqrt(rest), 0.0)


@kernel
def solve_lower(factor: Array, target: Array, count: int, out: Array) -> None:
    """Solve with the leading block of the factor; the other unknowns are 0."""
    for i in range(len(out)):
        rest = target[i]
        for k in range(i):
            rest -= factor[i, k] * out[k]
        out[i] = rest * factor[i, i] if i < count else splat(0.0)


@kernel
def solve_upper(factor: Array, count: int, values: Array) -> None:
    """Solve with the transpose of the factor's leading block, in place."""
    for i in range(count - 1, -1, -1):
        rest = values[i]
        for k in range(i + 1, count):
            rest -= factor[k, i] * values[k]
        values[i] = rest * factor[i, i]
