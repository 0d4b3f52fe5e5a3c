"""Linear algebra in lanes. The design has `shared` columns, the same in every lane, and then the lanes' `own`."""

import numpy as np

from survcore.engine.elementary import exp
from survcore.engine.jit import kernel
from survcore.engine.lanes import Lanes, splat, sqrt, where
from survcore.engine.risk_sets import Floats
from survcore.engine.workspace import Array

_TILE = 128  # rows that stay in the first-level cache while each group of columns passes over them


@kernel
def combine(shared: Floats, own: Array, coefficients: Array, base: Array | None, out: Array) -> None:
    """out = design @ coefficients; or, given `base`, base times its exp."""
    n, q = shared.shape
    for start in range(0, n, 4):  # four rows keep the multipliers busy; at the end the last repeats
        i = np.uint64(start)
        j = np.uint64(min(start + 1, n - 1))
        k = np.uint64(min(start + 2, n - 1))
        m = np.uint64(min(start + 3, n - 1))
        a = b = c = d = splat(0.0)
        for column in range(len(own)):
            factor = coefficients[q + column]
            a = a + own[column, i] * factor
            b = b + own[column, j] * factor
            c = c + own[column, k] * factor
            d = d + own[column, m] * factor
        for column in range(q):
            factor = coefficients[column]
            a = a + shared[i, column] * factor
            b = b + shared[j, column] * factor
            c = c + shared[k, column] * factor
            d = d + shared[m, column] * factor
        if base is None:
            out[i] = a
            out[j] = b
            out[k] = c
            out[m] = d
        else:
            out[i] = base[i] * exp(a)
            out[j] = base[j] * exp(b)
            out[k] = base[k] * exp(c)
            out[m] = base[m] * exp(d)


@kernel
def project(shared: Floats, own: Array, values: Array, count: int, out: Array) -> None:
    """out = design.T @ values, for the first `count` columns."""
    n, q = shared.shape
    last = min(q, count) - 1
    for column in range(count):
        out[column] = splat(0.0)
    for start in range(0, n, _TILE):
        end = min(start + _TILE, n)
        for i in range(0, last + 1, 5):  # five sums fill the registers; at the end the last column repeats
            j = min(i + 1, last)
            k = min(i + 2, last)
            m = min(i + 3, last)
            p = min(i + 4, last)
            a = out[i]
            b = out[j]
            c = out[k]
            d = out[m]
            e = out[p]
            for row in range(np.uint64(start), np.uint64(end)):
                value = values[row]
                a = a + shared[row, i] * value
                b = b + shared[row, j] * value
                c = c + shared[row, k] * value
                d = d + shared[row, m] * value
                e = e + shared[row, p] * value
            out[i] = a
            out[j] = b
            out[k] = c
            out[m] = d
            out[p] = e
        for column in range(count - q):
            out[q + column] += dot(own[column, start:end], values[start:end], end - start)


@kernel
def project_pair(shared: Floats, own: Array, first: Array, second: Array, first_out: Array, second_out: Array) -> None:
    """`project` of two vectors, on the shared columns and one own. Twice the sums hide each other's waiting."""
    n, q = shared.shape
    fill(first_out, splat(0.0))
    fill(second_out, splat(0.0))
    for start in range(0, n, _TILE):
        begin = np.uint64(start)
        end = np.uint64(min(start + _TILE, n))
        for i in range(0, max(q, 1), 4):  # at the end the last column repeats
            j = min(i + 1, q - 1)
            k = min(i + 2, q - 1)
            m = min(i + 3, q - 1)
            a = b = c = d = e = f = g = h = x = y = splat(0.0)
            for row in range(begin, end):
                one = first[row]
                two = second[row]
                if q:
                    a = a + shared[row, i] * one
                    b = b + shared[row, j] * one
                    c = c + shared[row, k] * one
                    d = d + shared[row, m] * one
                    e = e + shared[row, i] * two
                    f = f + shared[row, j] * two
                    g = g + shared[row, k] * two
                    h = h + shared[row, m] * two
                if i == 0:
                    x = x + own[row] * one
                    y = y + own[row] * two
            for column, sums in enumerate(((a, e), (b, f), (c, g), (d, h)), i):
                if column < q:
                    first_out[column] += sums[0]
                    second_out[column] += sums[1]
            first_out[q] += x
            second_out[q] += y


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
def factorise(matrix: Array, floor: Array, count: int, out: Array) -> None:
    """Cholesky's factor of the leading block, with the diagonal inverted. Pivots under `floor` are left out."""
    for i in range(count):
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
