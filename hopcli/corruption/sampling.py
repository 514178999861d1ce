"""Sample random corruptions of bitmaps.

A pixel is +1 for foreground, −1 for background and 0 if it is unknown. `bitmaps` are int8 arrays
of shape (B, rows, columns), and a shift is a (down, right) pair of pixel counts.
"""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hopcli.core.arrays import Array, Shape, flatten_bitmaps, to_bipolar
from hopcli.core.errors import HopcliError
from hopcli.core.resampling import make_pixel_coordinates, sample_bilinear
from hopcli.core.validation import (
    Validator,
    validate_fraction,
    validate_integer,
    validate_nonnegative,
)

# A sweep's random streams depend on these indices, so a new kind goes last.
CORRUPTION_KINDS = (
    "noise",
    "flips",
    "erase",
    "occlude",
    "shift",
    "mask",
    "fill",
    "rotate",
    "scale",
)
DEFAULT_NOISE = 0.1
DIRECTIONS = np.array(
    [(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1) if down or right]
)

# The chunk size determines the order of random draws, so changing it changes seeded results.
_CHUNK_PIXELS = 2**18
_MIN_CHUNK_BITMAPS = 256


@dataclass(frozen=True)
class Corruption:
    """A sequence of corruptions. `levels` maps each kind to its level, in order of application."""

    levels: dict[str, float]

    @classmethod
    def from_levels(cls, **levels: Any) -> Self:
        """Validate the `levels` that are not None, and default to noise if all of them are.

        The levels of `flips` and `shift` are pixel counts, and that of `rotate` is in degrees. The
        others are fractions.
        """
        validated_levels: dict[str, float] = {}
        for kind in _SAMPLERS:
            if levels.get(kind) is not None:
                validate = _LEVEL_VALIDATORS.get(kind, validate_fraction)
                validated_levels[kind] = validate(kind, levels[kind])
        if "noise" in validated_levels and "flips" in validated_levels:
            raise HopcliError("`noise` and `flips` both flip pixels; choose one")
        return cls(validated_levels or {"noise": DEFAULT_NOISE})

    def validate_for_shape(self, shape: Shape) -> None:
        """Raise HopcliError if the `flips` or `shift` level is too large for `shape`."""
        for kind, maximum in ("flips", math.prod(shape)), ("shift", max(shape)):
            validate_integer(kind, self.levels.get(kind, 0), 0, maximum)

    def corrupt_bitmaps(self, bitmaps: Array, rng: np.random.Generator) -> Array:
        """Return corrupted copies of `bitmaps`, with random draws from `rng`."""
        shape = bitmaps.shape[1:]
        self.validate_for_shape(shape)
        chunk_size = max(_CHUNK_PIXELS // math.prod(shape), _MIN_CHUNK_BITMAPS)
        chunks = np.split(bitmaps, range(chunk_size, len(bitmaps), chunk_size))
        # The chunks share one random stream, so they cannot run in parallel.
        return np.concatenate([self._corrupt_chunk(chunk, rng) for chunk in chunks])

    def _corrupt_chunk(self, bitmaps: Array, rng: np.random.Generator) -> Array:
        for kind, level in self.levels.items():
            bitmaps = _SAMPLERS[kind](bitmaps, level, rng)
        return bitmaps


def flip_pixels(states: Array, probability: float | Array, rng: np.random.Generator) -> Array:
    """Flip each element of `states` independently with `probability`, which may broadcast."""
    return states * to_bipolar(rng.random(states.shape, np.float32) >= probability)


def flip_exact_count(bitmaps: Array, flip_count: float, rng: np.random.Generator) -> Array:
    """Flip exactly `flip_count` distinct random pixels in each of `bitmaps`."""
    flip_count = int(flip_count)
    states = flatten_bitmaps(bitmaps)
    random_order = rng.random(states.shape).argpartition(max(flip_count - 1, 0), axis=1)
    signs = np.ones_like(states)
    np.put_along_axis(signs, random_order[:, :flip_count], -1, axis=1)
    return (states * signs).reshape(bitmaps.shape)


def erase_foreground(bitmaps: Array, probability: float | Array, rng: np.random.Generator) -> Array:
    """Set each foreground pixel of `bitmaps` to background with `probability`."""
    return np.minimum(bitmaps, flip_pixels(bitmaps, probability, rng))


def occlude_block(bitmaps: Array, fraction: float, rng: np.random.Generator) -> Array:
    """Set a random block, `fraction` of the area of each of `bitmaps`, to background."""
    return np.minimum(bitmaps, to_bipolar(~_sample_block_masks(bitmaps, fraction, rng)))


def fill_block(bitmaps: Array, fraction: float, rng: np.random.Generator) -> Array:
    """Set a random block, `fraction` of the area of each of `bitmaps`, to foreground."""
    return np.maximum(bitmaps, to_bipolar(_sample_block_masks(bitmaps, fraction, rng)))


def rotate_bitmaps(bitmaps: Array, max_degrees: float, rng: np.random.Generator) -> Array:
    """Rotate each of `bitmaps` about its center, by an angle uniform in ±`max_degrees`."""
    angles = np.radians(rng.uniform(-max_degrees, max_degrees, len(bitmaps)))
    cosines, sines = np.cos(angles), np.sin(angles)
    aspect = bitmaps.shape[2] / bitmaps.shape[1]
    matrices = np.array([[cosines, sines * aspect], [-sines / aspect, cosines]])
    return _transform_bitmaps(bitmaps, np.moveaxis(matrices, 2, 0))


def scale_bitmaps(bitmaps: Array, max_change: float, rng: np.random.Generator) -> Array:
    """Scale each axis of each of `bitmaps` about its center, by a factor in 1 ± `max_change`."""
    factors = rng.uniform(1 - max_change, 1 + max_change, (len(bitmaps), 2, 1))
    return _transform_bitmaps(bitmaps, np.eye(2) / np.maximum(factors, 1e-6))


def mask_block(bitmaps: Array, fraction: float, rng: np.random.Generator) -> Array:
    """Set a random block, `fraction` of the area of each of `bitmaps`, to unknown."""
    return bitmaps * ~_sample_block_masks(bitmaps, fraction, rng)


def apply_random_shifts(bitmaps: Array, max_distance: float, rng: np.random.Generator) -> Array:
    """Shift each of `bitmaps` by 1 to `max_distance` pixels, and pad it with background."""
    shifts = list_shifts(int(max_distance), bitmaps.shape[1:])
    shift_indices = rng.integers(len(shifts), size=len(bitmaps))
    return shift_bitmaps(bitmaps, shifts[shift_indices], fill=-1)


def list_shifts(max_distance: int, shape: Shape) -> Array:
    """Return the (M, 2) shifts of 1 to `max_distance` pixels, or zero shifts if that is 0.

    There are eight directions, or two if `shape` is a single row or column.
    """
    directions = DIRECTIONS
    if max(shape) > 1:
        directions = DIRECTIONS[(np.abs(DIRECTIONS) < shape).all(axis=1)]
    distances = np.arange(min(max_distance, 1), max_distance + 1)
    return (distances[:, None, None] * directions).reshape(-1, 2)


def shift_bitmaps(bitmaps: Array, shifts: Array, fill: int) -> Array:
    """Shift each of `bitmaps` by its row of the (B, 2) `shifts`, and pad it with `fill`."""
    shifted = bitmaps.copy()
    rows, columns = bitmaps.shape[1:]
    max_distance = int(np.abs(shifts).max(initial=0))
    # Each distinct shift gets an integer code, so that its bitmaps are copied together.
    shift_codes = shifts @ [2 * max_distance + 1, 1]
    for code in set(shift_codes.tolist()) - {0}:
        indices = np.flatnonzero(shift_codes == code)
        down, right = shifts[indices[0]].clip((-rows, -columns), (rows, columns)).tolist()
        source = np.s_[indices, max(-down, 0) : rows - down, max(-right, 0) : columns - right]
        target = np.s_[indices, max(down, 0) : rows + down, max(right, 0) : columns + right]
        shifted[indices] = fill
        shifted[target] = bitmaps[source]
    return shifted


def build_shifted_foregrounds(bitmaps: Array, shifts: Array) -> Array:
    """Return the (S·B, rows, columns) foreground masks of `bitmaps` under the (S, 2) `shifts`.

    All bitmaps under the first shift come first, then all under the second, and so on.
    """
    copies = np.tile(bitmaps, (len(shifts), 1, 1))
    return shift_bitmaps(copies, shifts.repeat(len(bitmaps), axis=0), fill=-1) > 0


def count_block_positions(shape: Shape, fraction: float) -> Shape:
    """Return the numbers of vertical and horizontal positions of a `fraction` block in `shape`."""
    height, width = _choose_block_shape(shape, fraction)
    return shape[0] - height + 1, shape[1] - width + 1


def build_block_masks(shape: Shape, fraction: float, position_indices: Array) -> Array:
    """Return (B, rows, columns) masks that are true inside a block of `fraction` of `shape`.

    The (B,) `position_indices` number the block's possible positions in row-major order.
    """
    height, width = _choose_block_shape(shape, fraction)
    tops, lefts = np.unravel_index(position_indices, count_block_positions(shape, fraction))
    row_masks = build_interval_masks(shape[0], tops, height)
    column_masks = build_interval_masks(shape[1], lefts, width)
    return row_masks[:, :, None] & column_masks[:, None, :]


def build_interval_masks(size: int, starts: Array, length: int) -> Array:
    """Return (M, `size`) masks that are true for `length` elements from the (M,) `starts`."""
    indices = np.arange(size)
    return (indices >= starts[:, None]) & (indices < starts[:, None] + length)


def _transform_bitmaps(bitmaps: Array, matrices: Array) -> Array:
    """Resample `bitmaps` at the points to which the (B, 2, 2) `matrices` map their pixels."""
    points = matrices.astype(np.float32) @ make_pixel_coordinates(bitmaps.shape[1:])
    states = to_bipolar(sample_bilinear(bitmaps, points, outside_value=-1))
    if not bitmaps.all():
        states *= sample_bilinear(bitmaps != 0, points, outside_value=1) > 0.5
    return states.reshape(bitmaps.shape)


def _validate_angle(name: str, value: Any) -> float:
    """Return `value`, the parameter `name`, as an angle from 0 to 180 degrees."""
    if (degrees := validate_nonnegative(name, value)) > 180:
        raise HopcliError(f"`{name}` is {degrees:g}; give 0 to 180 degrees")
    return degrees


def _sample_block_masks(bitmaps: Array, fraction: float, rng: np.random.Generator) -> Array:
    """Return the mask of a randomly positioned `fraction` block for each of `bitmaps`."""
    shape = bitmaps.shape[1:]
    position_count = math.prod(count_block_positions(shape, fraction))
    return build_block_masks(shape, fraction, rng.integers(position_count, size=len(bitmaps)))


def _choose_block_shape(shape: Shape, fraction: float) -> Shape:
    """Return the block nearest to `fraction` of the area, with about the proportions of `shape`."""
    rows, columns = shape
    target_area = fraction * rows * columns
    proportional_height = rows * math.sqrt(fraction)
    min_height = max(math.floor(proportional_height) - 1, 1)
    max_height = min(math.ceil(proportional_height) + 1, rows)
    candidates = [
        (height, min(round(target_area / height), columns))
        for height in range(min_height, max_height + 1)
    ]

    def compute_errors(candidate: Shape) -> tuple[float, float]:
        area_error = round(abs(math.prod(candidate) - target_area), 6)
        return area_error, abs(candidate[0] - proportional_height)

    return min(candidates, key=compute_errors)


_LEVEL_VALIDATORS = frozendict[str, Validator](
    flips=validate_integer, shift=validate_integer, rotate=_validate_angle
)
# The sampler of each kind, in order of application.
_SAMPLERS = frozendict(
    rotate=rotate_bitmaps,
    scale=scale_bitmaps,
    shift=apply_random_shifts,
    occlude=occlude_block,
    fill=fill_block,
    erase=erase_foreground,
    noise=flip_pixels,
    flips=flip_exact_count,
    mask=mask_block,
)
