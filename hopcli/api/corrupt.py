"""`hopcli.corrupt`: make corrupted copies of patterns."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, Protocol, overload

import numpy as np
from numpy.typing import ArrayLike

from hopcli.api.inputs import PatternSource, is_array, read
from hopcli.core import limits
from hopcli.core.arrays import Array, RandomStream, to_int32
from hopcli.core.patterns import Patterns
from hopcli.core.validation import validate_arguments, validate_count, validate_integer
from hopcli.corruption.sampling import Corruption


class PillowImage(Protocol):
    """An image, recognized as `is_array` does it, without importing Pillow."""

    @property
    def getpixel(self) -> Any: ...


type NonArraySource = str | PathLike[str] | Patterns | PillowImage


@overload
def corrupt(  # type: ignore[overload-overlap]  # ArrayLike includes strings and Patterns
    patterns: NonArraySource | Sequence[NonArraySource],
    noise: float | None = None,
    seed: int | None = None,
    *,
    flips: int | None = None,
    erase: float | None = None,
    occlude: float | None = None,
    shift: int | None = None,
    mask: float | None = None,
    fill: float | None = None,
    rotate: float | None = None,
    scale: float | None = None,
    count: int = 1,
) -> Patterns: ...
@overload
def corrupt(
    patterns: ArrayLike,
    noise: float | None = None,
    seed: int | None = None,
    *,
    flips: int | None = None,
    erase: float | None = None,
    occlude: float | None = None,
    shift: int | None = None,
    mask: float | None = None,
    fill: float | None = None,
    rotate: float | None = None,
    scale: float | None = None,
    count: int = 1,
) -> Array: ...
@validate_arguments(seed=validate_integer, count=validate_count)
def corrupt(
    patterns: PatternSource,
    noise: float | None = None,
    seed: int | None = None,
    *,
    flips: int | None = None,
    erase: float | None = None,
    occlude: float | None = None,
    shift: int | None = None,
    mask: float | None = None,
    fill: float | None = None,
    rotate: float | None = None,
    scale: float | None = None,
    count: int = 1,
) -> Patterns | Array:
    """Return corrupted copies of patterns; by default, with 10% noise.

    Several types of corruption apply in the order rotate, scale, shift, occlude, fill, erase, noise
    or flips, mask.

    Args:
        patterns: A (P, N) or (P, rows, columns) array of ±1, one flat pattern, or anything that
            `hopcli.read` takes or returns.
        noise: The probability that each pixel is flipped.
        seed: The random seed. By default each call gives a different result.
        flips: The exact number of pixels to flip, as an alternative to `noise`.
        erase: The probability that each foreground pixel becomes background.
        occlude: The fraction of the area that a block of background covers.
        shift: The largest shift in pixels. Each copy moves by at least 1, in any direction.
        mask: The fraction of the area that a block of unknown pixels covers.
        fill: The fraction of the area that a block of foreground covers.
        rotate: The largest rotation in degrees. The angle is uniform, in either direction.
        scale: The largest change of size. Each axis is scaled by a factor in 1 ± `scale`.
        count: The number of copies of each pattern, which are consecutive in the result.

    Returns:
        For an array, an array in the same layout, where unknown pixels are 0, or NaN if no pixel
        is −1. For anything else, Patterns with the original labels.

    Example:
        >>> import hopcli
        >>> digit = hopcli.read("builtin:digits/7")
        >>> noisy = hopcli.corrupt(digit, flips=5, seed=1)
        >>> noisy.labels, int((noisy.bitmaps != digit.bitmaps).sum())
        (['7'], 5)
    """
    corruption = Corruption.from_levels(
        noise=noise,
        flips=flips,
        erase=erase,
        occlude=occlude,
        shift=shift,
        mask=mask,
        fill=fill,
        rotate=rotate,
        scale=scale,
    )
    clean = Patterns.from_array(
        patterns if is_array(patterns) else read(patterns), allow_unknown=True
    )
    limits.check_patterns(len(clean) * count, clean.size)
    rng = np.random.default_rng() if seed is None else RandomStream.CORRUPTION.create_rng(seed)
    pixels = corruption.corrupt_bitmaps(clean.pixels.repeat(count, axis=0), rng)
    if not is_array(patterns):
        copies = clean[np.arange(len(clean)).repeat(count)]
        return replace(copies, pixels=pixels)
    layout = np.shape(patterns) if count == 1 else (-1, *np.atleast_2d(patterns).shape[1:])
    return to_int32(Patterns.from_pixels(pixels).pixels_with_nan).reshape(layout)
