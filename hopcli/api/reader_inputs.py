"""Convert inputs of any size to the views that the digit recognizer reads."""

from dataclasses import dataclass

import numpy as np

from hopcli.api.preprocessing import MAX_FIT_SIDE, MID_GRAY, has_light_border, label_pixels
from hopcli.core import limits
from hopcli.core.arrays import Array, Shape, map_chunks
from hopcli.core.patterns import Patterns
from hopcli.formats.raw import RawPatterns, ReadHints
from hopcli.recognition.digit_network import BITMAP_SHAPE, DigitNetwork
from hopcli.recognition.digit_views import (
    NO_DIGIT,
    VIEW_SHAPE,
    VIEW_SIDE,
    crop_to_glyph,
    normalize_views,
)
lazy from hopcli.fitted.background import compute_contrast
lazy from hopcli.fitted.segment import segment_digits
lazy from hopcli.formats.images import downscale_grayscale
lazy from hopcli.imaging.pixel_grid import GridSampler
lazy from hopcli.imaging.polarity import has_light_foreground

GLYPH_LEVEL = 0.3  # of a located glyph's peak contrast: the level that bounds it
# For a line of several glyphs, as fractions of the located glyph's height:
MIN_GLYPH_HEIGHT = 0.6
MIN_GLYPH_GAP = 0.15
MAX_OVERHANG = 0.2
MAX_CROPPED_FRACTION = 0.5  # a small bitmap is cropped if its foreground spans no more of it
# An image of a grid is presumed light on dark if this fraction of its outer columns is dark. The
# presumption holds unless the other polarity is POLARITY_ODDS times as probably a digit.
DARK_SIDE_FRACTION = 0.6
POLARITY_ODDS = 20


@dataclass(frozen=True)
class ViewPreprocessor:
    """Locates the glyph of each input, and normalizes it to a view for `network`."""

    network: DigitNetwork

    def build_hints(self, shape: Shape | None) -> ReadHints:
        """Return the hints for reading inputs, whose `shape` is independent of the model's."""
        return ReadHints(shape=shape, keep_real_values="fractions")

    def convert_patterns(self, raw: RawPatterns, ink: str | None) -> Patterns:
        """Return the view of each pattern of `raw`. `ink` names an image's foreground."""
        limits.check_patterns(len(raw), VIEW_SIDE**2)
        if raw.kind == "image":
            return label_pixels(raw, self._convert_image(raw.values[0], ink))
        values = raw.values
        if raw.kind == "real" and raw.shape == VIEW_SHAPE and np.nanmin(values) < 0:
            return label_pixels(raw, np.nan_to_num(values).astype(np.float32))  # views already
        is_signed = raw.kind != "grayscale" and (raw.kind != "real" or np.nanmin(values) < 0)

        def convert_to_grayscale(chunk: Array) -> Array:
            if raw.kind == "grayscale":
                return chunk
            fractions = (
                (np.nan_to_num(chunk) + 1) / 2 if is_signed else np.nan_to_num(chunk, nan=0.5)
            )
            return (255 * fractions).astype(np.uint8)

        grayscale = map_chunks(convert_to_grayscale, values)
        is_intensity = raw.is_intensity or raw.kind == "real"
        if is_intensity and ink is None and has_light_border(grayscale):
            grayscale = ~grayscale
        return label_pixels(raw, map_chunks(_extract_views, grayscale, width=VIEW_SIDE**2))

    def _convert_image(self, brightness: Array, ink: str | None) -> Array:
        """Return the (1, side, side) view of the (H, W) uint8 image `brightness`."""
        sampler = GridSampler(brightness)
        if not sampler.matches_grid(BITMAP_SHAPE):
            grayscale = downscale_grayscale(brightness, MAX_FIT_SIDE)[None]
            is_light = has_light_foreground(grayscale)[0] if ink is None else ink == "light"
            return _extract_views(grayscale if is_light else ~grayscale)

        # A grid may have no margin that would show its background, so both polarities are read.
        dark = ((sampler.sample_bitmap(BITMAP_SHAPE) + 1) * 127.5).astype(np.uint8)
        views = _extract_views(np.array([dark, ~dark]))
        if ink is None:
            probabilities = self.network.compute_class_probabilities(
                self.network.extract_features(views)
            )
            as_dark, as_light = probabilities[:, :NO_DIGIT].sum(axis=1)
            has_dark_sides = (dark[:, [0, -1]] > MID_GRAY).mean() > DARK_SIDE_FRACTION
            prior_odds = POLARITY_ODDS if has_dark_sides else 1 / POLARITY_ODDS
            ink = "light" if prior_odds * as_light > as_dark else "dark"
        return views[[int(ink == "light")]]


def _extract_views(images: Array) -> Array:
    """Return the views of the (B, H, W) uint8 `images`, whose foreground is light."""
    views = normalize_views(images)
    if max(images.shape[1:]) > VIEW_SIDE:
        contrast, noise_levels = compute_contrast(images, "light")
        glyphs = segment_digits(contrast, noise_levels)
        thresholds = GLYPH_LEVEL * glyphs.max(axis=(1, 2), keepdims=True)
        masks = glyphs > thresholds
        is_number = _has_several_glyphs(masks, contrast > 2 * thresholds)
        views[is_number] = -1
        needs_crop = masks.any(axis=(1, 2)) & ~is_number
    else:  # too few pixels to tell a glyph from noise, so everything counts
        masks = images > MID_GRAY - 1
        spans = np.maximum(*(_measure_spans(masks.any(axis=axis)) for axis in (1, 2)))
        needs_crop = spans <= MAX_CROPPED_FRACTION * max(images.shape[1:])
    for index in np.flatnonzero(needs_crop):
        views[index] = normalize_views(crop_to_glyph(images[index], masks[index])[None])[0]
    return views


def _has_several_glyphs(glyph_masks: Array, foreground: Array) -> Array:
    """Return (B,) whether the (B, H, W) `foreground` is a line of glyphs like `glyph_masks`.

    It is if a wide gap separates two parts that each cover most of the glyph's rows. Unlike a
    cell's border, they stay within those rows and clear of the image's sides.
    """
    glyph_rows = glyph_masks.any(axis=2, keepdims=True)
    heights = glyph_rows.sum(axis=(1, 2))
    overhangs = (foreground & ~glyph_rows).any(axis=2).sum(axis=1)
    is_line = (overhangs < MAX_OVERHANG * heights) & ~foreground[:, :, [0, -1]].any(axis=(1, 2))
    is_number = np.zeros(len(foreground), bool)
    for index in np.flatnonzero(is_line):
        columns = np.flatnonzero(foreground[index].any(axis=0))
        starts = columns[1:][np.diff(columns) > 1 + MIN_GLYPH_GAP * heights[index]]
        row_counts = [part.any(axis=1).sum() for part in np.hsplit(foreground[index], starts)]
        is_number[index] = np.sum(row_counts > MIN_GLYPH_HEIGHT * heights[index]) > 1
    return is_number


def _measure_spans(flags: Array) -> Array:
    """Return (B,): the distance from the first to the last true entry of each row of `flags`."""
    return flags.shape[1] - flags.argmax(axis=1) - flags[:, ::-1].argmax(axis=1)
