"""Provide the random number generator that all the line generators share."""

import math
import random
from collections.abc import Mapping

import numpy as np
from PIL import Image

from hopcli.core.arrays import Array

_NOISE_TABLE = np.random.default_rng(0).standard_normal(1 << 21, np.float32)


class LineRng(random.Random):
    """A `random.Random` with the additional distributions that the line generators use."""

    def sample_bool(self, probability: float) -> bool:
        """Return True with `probability`."""
        return self.random() < probability

    def keep_or_zero(self, value: float, probability: float) -> float:
        """Return `value` with `probability`, and 0 otherwise."""
        return value if self.sample_bool(probability) else 0

    def keep_or_empty(self, text: str, probability: float) -> str:
        """Return `text` with `probability`, and the empty string otherwise."""
        return text if self.sample_bool(probability) else ""

    def sample_log_uniform(self, low: float, high: float) -> float:
        """Return a value from `low` to `high` whose logarithm is uniformly distributed."""
        return math.exp(self.uniform(math.log(low), math.log(high)))

    def sample_weighted[Key](self, weights: Mapping[Key, float]) -> Key:
        """Return a key of `weights`, with a probability proportional to its value."""
        return self.choices(list(weights), list(weights.values()))[0]

    def sample_noise(self, shape: tuple[int, ...], scale: float | tuple[float, float] = 1) -> Array:
        """Return Gaussian noise of `shape` (H, W) that is smooth over `scale` pixels.

        A pair for `scale` is (vertical, horizontal).
        """
        height, width = shape
        y_scale, x_scale = scale if isinstance(scale, tuple) else (scale, scale)
        row_count = int(height / y_scale) + 2
        column_count = int(width / x_scale) + 2
        size = row_count * column_count
        start = self.randrange(len(_NOISE_TABLE) - size)
        coarse = _NOISE_TABLE[start : start + size].reshape(row_count, column_count)
        if y_scale == x_scale == 1:
            return coarse[:-2, :-2]
        return np.asarray(Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC))
