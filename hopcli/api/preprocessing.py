"""Convert raw patterns to the bitmaps that a network takes, by sampling or by fitting."""

import math
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from hopcli.core import limits
from hopcli.core.arrays import (
    Array,
    Shape,
    flatten_bitmaps,
    format_shape,
    get_border_pixels,
    to_bipolar,
)
from hopcli.core.errors import HopcliError, prefix_errors
from hopcli.core.patterns import Patterns
from hopcli.engine.neurons import Neuron
from hopcli.formats.raw import RawPatterns, ReadHints, to_grayscale_values
from hopcli.imaging.pixel_grid import GridSampler
lazy from hopcli.fitted.normalize import fit_images
lazy from hopcli.formats.images import downscale_grayscale

UNKNOWN_PIXELS_ERROR = (
    "a pattern with unknown pixels cannot be fitted; use a model stored without `fit`"
)
MID_GRAY = 127  # of 255
MAX_FIT_SIDE = 512  # larger images are downscaled to this before they are fitted
# Grayscale values with a larger fraction of light border pixels have a dark foreground.
LIGHT_BORDER_FRACTION = 0.9
MIN_INVERSION_GAIN = 0.1  # in correlation, for an image to be read inverted


class Preprocessor(Protocol):
    """Converts raw patterns to the probes of one model."""

    def build_hints(self, shape: Shape | None) -> ReadHints:
        """Return the hints for reading inputs that the caller says have `shape`."""

    def convert_patterns(self, raw: RawPatterns, ink: str | None) -> Patterns:
        """Return the probes in `raw`. `ink` names the foreground of an image."""


@dataclass(frozen=True)
class SamplingPreprocessor:
    """Converts inputs to the shape of the stored `patterns`, without moving their pixels."""

    patterns: Patterns
    neuron: Neuron
    accepts_any_real: bool  # otherwise, graded neurons take only values from −1 to 1

    def build_hints(self, shape: Shape | None) -> ReadHints:
        """Return the hints for reading inputs, after checking the caller's `shape`."""
        model_shape = self.patterns.shape
        if shape and shape != model_shape:
            reshapes_to_vector = 1 in model_shape and math.prod(shape) == self.patterns.size
            if not reshapes_to_vector:
                raise HopcliError(
                    f"`shape` is {format_shape(shape)} but the model's is "
                    f"{format_shape(model_shape)}; leave it out, or use another model"
                )
        if not self.neuron.graded:
            return ReadHints(shape=model_shape)
        return ReadHints(
            shape=model_shape, keep_real_values="always" if self.accepts_any_real else "fractions"
        )

    def convert_patterns(self, raw: RawPatterns, ink: str | None) -> Patterns:
        """Sample `raw` in the model's shape."""
        return sample_patterns(
            raw, self.patterns.shape, ink, stored_patterns=self.patterns, keep_foreground=True
        )


@dataclass(frozen=True)
class FittingPreprocessor:
    """Normalizes the foreground of inputs of any size into `shape`."""

    shape: Shape

    def build_hints(self, shape: Shape | None) -> ReadHints:
        """Return the hints for reading inputs, whose `shape` is independent of the model's."""
        return ReadHints(shape=shape)

    def convert_patterns(self, raw: RawPatterns, ink: str | None) -> Patterns:
        """Fit `raw` into the model's shape."""
        return fit_patterns(raw, self.shape, ink)


def sample_patterns(
    raw: RawPatterns,
    shape: Shape,
    ink: str | None,
    stored_patterns: Patterns | None = None,
    keep_foreground: bool = False,
) -> Patterns:
    """Convert `raw` to patterns without moving its pixels; an image is sampled in `shape` cells.

    Without `ink`, an image is inverted if only its negative resembles one of `stored_patterns`.
    With `keep_foreground`, an image whose strokes would be lost in sampling is an error.
    """
    with prefix_errors(raw.source):
        limits.check_limit(math.prod(shape), limits.MAX_NEURONS, "pixels in a pattern", "use `fit`")
        if raw.kind == "grayscale":
            return label_pixels(raw, to_bipolar(raw.values > MID_GRAY))
        if raw.kind != "image":
            return label_pixels(raw, raw.values)
        image = GridSampler(raw.values[0])
        bitmaps = image.sample_bitmap(shape)[None]
        has_model = stored_patterns is not None
        if (has_model or image.is_two_tone) and not image.is_compatible_with(shape):
            raise HopcliError(
                f"an image of {format_shape(image.size)} pixels is not a {format_shape(shape)} "
                "grid; resize it, or store the patterns with `fit`"
            )
        if keep_foreground and not image.is_foreground_preserved(shape):
            hint = "leave out `model`, or use one stored" if has_model else "store it"
            raise HopcliError(
                f"most of its foreground is finer than {format_shape(shape)} cells; "
                f"{hint} with `fit`"
            )
    if ink is None and stored_patterns is not None:
        is_inverted = _should_invert(bitmaps, stored_patterns)
    else:
        is_inverted = ink == "light"
    if is_inverted:
        return replace(label_pixels(raw, -bitmaps), inverted_sources=frozenset(raw.sources))
    return label_pixels(raw, bitmaps)


def fit_patterns(raw: RawPatterns, shape: Shape, ink: str | None) -> Patterns:
    """Deskew, center and scale the foreground of each pattern of `raw` into `shape`."""
    size = math.prod(shape)
    limits.check_limit(size, limits.MAX_NEURONS, "pixels in a pattern", "use a smaller `fit`")
    limits.check_patterns(len(raw), size)
    if raw.kind in ("bitmap", "fitted") and not raw.values.all():
        raise HopcliError(f"{raw.source}: {UNKNOWN_PIXELS_ERROR}")
    if raw.kind == "image":
        grayscale = downscale_grayscale(raw.values[0], MAX_FIT_SIDE)
        bitmaps = fit_images(grayscale[None], shape, ink)
    elif raw.kind == "fitted" and raw.shape == shape:
        bitmaps = raw.values
    else:
        grayscale = to_grayscale_values(raw)
        has_dark_foreground = raw.is_intensity and ink is None and has_light_border(grayscale)
        bitmaps = fit_images(grayscale, shape, "dark" if has_dark_foreground else "light")
    return replace(label_pixels(raw, bitmaps), fitted=True)


def _should_invert(bitmaps: Array, stored_patterns: Patterns) -> bool:
    """Return whether the negative of the (1, rows, columns) `bitmaps` is clearly a better match."""
    both_polarities = flatten_bitmaps(np.concatenate([bitmaps, -bitmaps]))
    correlation, inverted_correlation = stored_patterns.compute_best_correlation(both_polarities)
    noise_correlation = stored_patterns.compute_noise_correlation(attempt_count=2)
    return bool(inverted_correlation > max(noise_correlation, correlation + MIN_INVERSION_GAIN))


def has_light_border(grayscale: Array) -> bool:
    """Return whether nearly all border pixels of the (K, rows, columns) `grayscale` are light."""
    return bool((get_border_pixels(grayscale) > MID_GRAY).mean() > LIGHT_BORDER_FRACTION)


def label_pixels(raw: RawPatterns, pixels: Array) -> Patterns:
    """Return `pixels` as Patterns with the labels and sources of `raw`."""
    return Patterns(pixels, list(map(str, raw.labels)), raw.sources)
