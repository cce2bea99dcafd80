"""The shortest decimal that is the same 32-bit Float: 69.8, not 69.80000305175781.

The decimals that round to a Float fill an interval one ulp wide. With 10**k <= ulp < 10**(k + 1), it holds at most
one multiple of 10**(k + 1), which is then the shortest, and otherwise a multiple of 10**k. So two roundings settle
it, at a third of the cost of formatting and parsing text.
"""

import math
import struct
from collections.abc import Callable, Sequence

_FLOAT = struct.Struct("<f")
_ROUND = 1.5 * 2**52  # adding and subtracting this rounds to a whole number, faster than round()

# Above this range a decimal can fall exactly between two Floats. Below it, the narrower interval under a power of two
# starts to matter. Both go by way of text.
_FAST_EXPONENTS = range(-24, 23)


def _scales(biased_exponent: int) -> tuple[float, float, float, float]:
    """The two roundings' factors, and how far the interval reaches below and above."""
    exponent = biased_exponent - 127
    if exponent not in _FAST_EXPONENTS:
        return math.nan, math.nan, math.nan, math.nan
    ulp = 2.0 ** (exponent - 23)
    fine = 10 ** -math.floor(math.log10(ulp))
    return float(fine // 10), float(fine), -ulp / 2, ulp / 2


_SCALES = [_scales(exponent) for exponent in range(256)]


def _biased_exponents(floats: Sequence[float]) -> bytes:
    """One shift of all their bits together brings each exponent into a byte of its own."""
    bits = struct.pack(f"<{len(floats)}f", *floats)
    return (int.from_bytes(bits, "little") << 1).to_bytes(len(bits) + 1, "little")[3::4]


def shortest(floats: Sequence[float], before_slow: Callable[[int], None] | None = None) -> list[float | None]:
    """NaN and the infinities become None. `before_slow` is told how many must go by way of text, and may raise."""
    scales = _SCALES  # local names are faster in the loop
    big = _ROUND
    result = [
        x and (c if low < (c := (x * coarse + big - big) / coarse) - x < high else (x * fine + big - big) / fine)
        for x, exponent in zip(floats, _biased_exponents(floats), strict=True)
        for coarse, fine, low, high in [scales[exponent]]
    ]
    if math.isnan(sum(result)):
        if before_slow:
            before_slow(sum(map(math.isfinite, floats)) - sum(map(math.isfinite, result)))
        return [_by_text(x) if math.isnan(short) else short for x, short in zip(floats, result, strict=True)]
    return result  # type: ignore[return-value]


def _by_text(x: float) -> float | None:
    if not math.isfinite(x):
        return None
    # Under a power of two the interval is half as wide, so its middle lies a little above.
    aims = (x, x * (1 + 2**-26)) if abs(math.frexp(x)[0]) == 0.5 else (x,)
    # A normal Float keeps any six digits, so fewer need no trying.
    for digits in range(6 if abs(x) >= 2**-126 else 1, 9):
        for aim in aims:
            candidate = float(f"{aim:.{digits}g}")
            if abs(candidate) < 2**128 - 2**103 and _FLOAT.unpack(_FLOAT.pack(candidate))[0] == x:
                return candidate
    return float(f"{x:.9g}")
