"""exp and log in lanes. numba's own call the C library one number at a time."""

import math

import numpy as np

from survcore.engine.jit import inlined
from survcore.engine.lanes import Lanes, larger, merge_bits, shift_bits, smaller

_LOG_2 = math.log(2)
_INTEGERS = 2.0**52  # floats of this size have an integer in their low bits
_BIAS = 1023
_EXP_SERIES = tuple(
    np.polynomial.Chebyshev.interpolate(np.exp, 9, domain=[-_LOG_2 / 2, _LOG_2 / 2])
    .convert(kind=np.polynomial.Polynomial)
    .coef.tolist()
)
_ATANH_SERIES = tuple(2 / k for k in range(1, 20, 2))


@inlined
def _polynomial(c: tuple[float, ...], x: Lanes) -> Lanes:
    """Degree 9 by Estrin's scheme, whose products do not wait for each other as Horner's do."""
    x2 = x * x
    x4 = x2 * x2
    low = (c[0] + c[1] * x) + (c[2] + c[3] * x) * x2
    middle = (c[4] + c[5] * x) + (c[6] + c[7] * x) * x2
    return low + (middle + (c[8] + c[9] * x) * x4) * x4


@inlined
def exp(x: Lanes) -> Lanes:
    """Relative error under 1e-13. Arguments are clamped, so that the result is finite and positive."""
    x = smaller(larger(x, -700.0), 700.0)
    biased = x * (1 / _LOG_2) + (_INTEGERS + _BIAS)
    rest = x - (biased - (_INTEGERS + _BIAS)) * _LOG_2
    return _polynomial(_EXP_SERIES, rest) * shift_bits(biased, 52)


@inlined
def log(x: Lanes) -> Lanes:
    """For positive, finite x."""
    biased = merge_bits(shift_bits(x * math.sqrt(2), -52), _INTEGERS)
    power = shift_bits(biased, 52)
    ratio = (x - power) / (x + power)
    return _polynomial(_ATANH_SERIES, ratio * ratio) * ratio + (biased - (_INTEGERS + _BIAS)) * _LOG_2
