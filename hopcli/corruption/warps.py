"""A fixed sample from the prior over warps: the ways in which a pattern is drawn again.

Coordinates are (y, x) in a frame that spans −1 to 1. A warp maps the probe's point p to the
pattern's point `matrix @ (p + offset + bend @ [y², xy, x²])`.
"""

from dataclasses import dataclass

import numpy as np

from hopcli.core.arrays import Array

# Every fourth warp is rigid: it rotates and scales the bitmap, strokes and all.
RIGID_PERIOD = 4
RIGID_ANGLE = np.radians(35)
RIGID_SCALES = (0.7, 1.25)
RIGID_OFFSET = 0.04  # standard deviation

# The other warps stand for a person who draws the glyph again.
HEIGHT_SCALES = (0.8, 1.12)
GLYPH_WIDTHS = (0.34, 0.88)  # of the frame
# Standard deviations:
SHEAR = 0.18
ANGLE = 0.1
OFFSETS = (0.06, 0.1)
BENDS = ((0.13, 0.06, 0.08), (0.13, 0.1, 0.0))


@dataclass(frozen=True, eq=False)
class Warps:
    """W warps, of which the first is the identity."""

    matrices: Array  # (W, 2, 2)
    offsets: Array  # (W, 2, 1)
    bends: Array  # (W, 2, 3)
    is_rigid: Array  # (W,)
    stroke_quantiles: Array  # (W,): from 0 for the thinnest stroke to 1 for the thickest

    @classmethod
    def from_prior(cls, count: int, glyph_width: float) -> Warps:
        """Return `count` warps for patterns that span the fraction `glyph_width` of the frame."""
        uniform = _generate_quasirandom(count, 13)
        normal = 0.56 * np.log((uniform + 0.005) / (1.005 - uniform))  # the logit approximates it
        is_rigid = np.arange(count) % RIGID_PERIOD == 0

        def interpolate_range(limits: tuple[float, float] | Array, dimension: int) -> Array:
            return limits[0] + (limits[1] - limits[0]) * uniform[dimension]

        width_scales = np.clip(np.divide(GLYPH_WIDTHS, glyph_width), (0, 1.1), (0.75, 1.8))
        heights = np.where(
            is_rigid, interpolate_range(RIGID_SCALES, 0), interpolate_range(HEIGHT_SCALES, 0)
        )
        widths = np.where(
            is_rigid, interpolate_range(RIGID_SCALES, 1), interpolate_range(width_scales, 1)
        )
        angles = np.where(is_rigid, RIGID_ANGLE * (2 * uniform[2] - 1), ANGLE * normal[2])
        shears = SHEAR * normal[3] * ~is_rigid
        heights[0] = widths[0] = 1
        cosines, sines = np.cos(angles), np.sin(angles)
        matrices = [
            [cosines / heights, sines / heights],
            [(shears - sines) / widths, cosines / widths],
        ]
        offsets = normal[4:6].T * np.where(is_rigid[:, None], RIGID_OFFSET, OFFSETS)
        bends = normal[7:].T.reshape(count, 2, 3) * BENDS * ~is_rigid[:, None, None]
        return cls(
            np.transpose(matrices, (2, 0, 1)).astype(np.float32),
            offsets[:, :, None].astype(np.float32),
            bends.astype(np.float32),
            is_rigid,
            uniform[6].astype(np.float32),
        )

    def map_to_pattern(self, points: Array) -> Array:
        """Return (W, 2, N): the pattern's points that the probe's (2, N) `points` show."""
        return self.matrices @ (points + self.offsets + self.bends @ _compute_bend_terms(points))

    def map_to_probe(self, points: Array, indices: Array) -> Array:
        """Return (*indices.shape, 2, N): the (2, N) `points` under the inverse warps."""
        unbent = np.linalg.inv(self.matrices[indices]) @ points - self.offsets[indices]
        estimate = unbent
        for _ in range(2):  # fixed-point iteration, which converges fast as the bends are slight
            estimate = unbent - self.bends[indices] @ _compute_bend_terms(estimate.clip(-1, 1))
        return estimate


def _compute_bend_terms(points: Array) -> Array:
    """Return (..., 3, N): y², xy and x² of the (..., 2, N) `points`, each with zero mean."""
    y, x = points[..., 0, :], points[..., 1, :]
    return np.stack([y * y - 1 / 3, x * y, x * x - 1 / 3], axis=-2)


def _generate_quasirandom(count: int, dimension_count: int) -> Array:
    """Return (dimension_count, count) values that fill the unit cube evenly, from its center.

    A Kronecker sequence covers the prior better than random draws, and needs no generator, whose
    stream may change with NumPy's version.
    """
    primes = np.array([2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41])[:dimension_count]
    return (0.5 + np.outer(np.sqrt(primes), np.arange(count))) % 1
