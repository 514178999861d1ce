"""Generate the random patterns that the inputs random:P[,A][,seed=S] specify."""

import math
import re
from collections.abc import Iterable

import numpy as np

from hopcli.core import limits
from hopcli.core.arrays import Array, RandomStream, Shape, split_rows, to_bipolar
from hopcli.core.errors import HopcliError
from hopcli.formats.raw import RawPatterns

RANDOM_PREFIX = "random:"
DEFAULT_SHAPE = (10, 10)
RANDOM_SEED_HINT = "name the seed that it was stored with, as in random:5,seed=0"
_RANDOM_SPEC = re.compile(
    RANDOM_PREFIX + r"(?P<count>[1-9]\d{0,11})(?:, ?(?P<fraction>0?\.\d+|\d?\d(?:\.\d+)?%))?"
    r"(?:, ?seed=(?P<seed>\d{1,40}))?"
)


def is_random_spec(value: object) -> bool:
    """Return whether `value` is an input that starts with "random:"."""
    return isinstance(value, str) and value.startswith(RANDOM_PREFIX)


def get_pattern_seed(spec: str, default_seed: int) -> int:
    """Return the S of a `spec` that starts with random:P,seed=S, or else `default_seed`."""
    match = _RANDOM_SPEC.match(spec)
    return int(match["seed"]) if match and match["seed"] else default_seed


def choose_target_seed(pattern_sources: Iterable[str], default_seed: int = 0) -> int:
    """Return a seed for random targets that differs from that of every one of `pattern_sources`."""
    seeds = (get_pattern_seed(source, default_seed) for source in pattern_sources)
    return max(seeds, default=default_seed) + 1


def generate_random_patterns(spec: str, shape: Shape | None, seed: int) -> RawPatterns:
    """Generate the P patterns of `shape` that `spec` (random:P[,A][,seed=S]) asks for.

    Without A, each pixel is foreground with probability 1/2. With A, exactly that fraction of
    each pattern is foreground. S overrides `seed`. For one seed, a larger P only appends patterns.
    """
    match = _RANDOM_SPEC.fullmatch(spec)
    if not match:
        raise HopcliError(
            "write a count, and optionally a foreground fraction below 1 and a seed, "
            "as in random:20,0.05 or random:20,seed=1"
        )
    pattern_count = int(match["count"])
    shape = shape or DEFAULT_SHAPE
    pixel_count = math.prod(shape)
    limits.check_limit(
        pixel_count, limits.MAX_NEURONS, "pixels in a pattern", "use a smaller `shape`"
    )
    limits.check_patterns(pattern_count, pixel_count)
    fraction_text = match["fraction"]
    foreground_count = _count_foreground_pixels(fraction_text, pixel_count) if fraction_text else 0

    rng = RandomStream.PATTERNS.create_rng(get_pattern_seed(spec, seed), foreground_count)
    states = np.empty((pattern_count, pixel_count), np.int8)
    for chunk in split_rows(pattern_count, pixel_count):
        draws = rng.random(states[chunk].shape)
        thresholds: Array | float = 0.5
        if foreground_count:
            thresholds = np.partition(draws, foreground_count)[:, [foreground_count]]
        states[chunk] = to_bipolar(np.asarray(draws < thresholds))
    labels = [str(index) for index in range(pattern_count)]
    return RawPatterns("bitmap", states.reshape(pattern_count, *shape), labels)


def _count_foreground_pixels(fraction_text: str, pixel_count: int) -> int:
    """Return `fraction_text` (such as "0.05" or "5%") of `pixel_count`, rounded."""
    divisor = 100 if fraction_text.endswith("%") else 1
    foreground_count = round(pixel_count * float(fraction_text.rstrip("%")) / divisor)
    if not 0 < foreground_count < pixel_count:
        raise HopcliError(
            f"that is {foreground_count} pixels of {pixel_count}; "
            "change the fraction, or the `shape`"
        )
    return foreground_count
