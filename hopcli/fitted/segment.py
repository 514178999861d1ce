"""Segment the digit in each image, and discard the specks, ruled lines and shadows around it."""

import numpy as np

from hopcli.core.arrays import Array, flatten_bitmaps
from hopcli.fitted.ruled_lines import (
    MAX_RULE_WIDTH,
    has_central_foreground,
    is_cell_border,
    is_empty_cell,
    remove_borders,
)
from hopcli.fitted.shadows import is_shadow, measure_stroke_width
from hopcli.imaging.components import Components, count_components
from hopcli.imaging.morphology import apply_opening, dilate_image

MIN_CONTRAST_FRACTION = 0.3  # of the peak contrast; anything fainter is background
FAINT_DIGIT_FRACTION = 0.8  # of the peak contrast; a fainter digit is thresholded again on its own
MIN_SIGNAL_TO_NOISE = 1.7  # the peak contrast, relative to the noise level
MIN_CELL_SIDE = 20  # pixels; a smaller image has no room for borders around its digit
MIN_MARGIN_FRACTION = 0.05  # of the long side: the background around a digit in a cell
MIN_HEIGHT_FRACTION = 0.025  # of the long side: a digit's height
MIN_HEIGHT_PIXELS = 5
SPECK_MASS_FRACTION = 0.06  # of the main component's mass, which is its summed contrast
MAX_GAP_FRACTION = 0.35  # of a digit's size, between its components; twice that for similar masses
MIN_WEIGHT_FRACTION = 0.5  # a digit outweighs all other components together


def segment_digits(contrast: Array, noise_levels: Array) -> Array:
    """Return the (B, H, W) `contrast`, set to zero outside each image's digit.

    `noise_levels` is (B,), in the units of `contrast`.
    """
    masks = _threshold_contrast(contrast, noise_levels)
    digits = _apply_mask(contrast, masks)
    for index in np.flatnonzero(_needs_segmentation(contrast, masks)):
        digits[index] = _segment_digit(contrast[index], masks[index], noise_levels[index])
    return digits


def _threshold_contrast(contrast: Array, noise_level: Array) -> Array:
    """Return the foreground mask of the (..., H, W) `contrast`."""
    sorted_pixels = np.sort(contrast.reshape(*contrast.shape[:-2], -1).astype(np.int16))
    outlier_count = max(contrast.shape[-2:]) // 8  # the strongest few pixels may be dirt
    peak = sorted_pixels[..., -1 - outlier_count]
    has_signal = peak >= MIN_SIGNAL_TO_NOISE * noise_level
    threshold = np.where(has_signal, np.maximum(MIN_CONTRAST_FRACTION * peak, noise_level), 255)
    return contrast > threshold.astype(np.uint8)[..., None, None]


def _apply_mask(contrast: Array, mask: Array) -> Array:
    """Return `contrast` within one pixel of `mask`, which keeps soft edges, and 0 elsewhere."""
    return contrast * dilate_image(mask, 1)


def _needs_segmentation(contrast: Array, masks: Array) -> Array:
    """Return which of the (B, H, W) images may contain clutter.

    Most images of a data set do not: they have one component, which is not a ruled line.
    """
    spans_image = masks.max(axis=1).min(axis=1) | masks.max(axis=2).min(axis=1)
    may_be_rule = spans_image | ~has_central_foreground(masks)
    peaks = contrast.max(axis=(1, 2), keepdims=True)
    is_two_tone = flatten_bitmaps(masks * peaks == contrast).all(axis=1)
    may_be_rule[is_two_tone] &= measure_stroke_width(masks[is_two_tone]) < MAX_RULE_WIDTH / 2
    component_counts = count_components(masks)
    return (component_counts > 1) | ((component_counts == 1) & may_be_rule)


def _segment_digit(contrast: Array, mask: Array, noise_level: Array) -> Array:
    """Return the (H, W) `contrast` of the digit in `mask`, or zeros if there is none.

    The strokes of a tightly cropped digit resemble borders, so borders are removed only if that
    leaves a digit with background all around it, or an empty cell.
    """
    if max(mask.shape) < MIN_CELL_SIDE:
        return _segment_with_borders(contrast, mask)
    digit_mask = _group_components(remove_borders(contrast, mask), contrast)
    if digit_mask.any():
        digit_peak = contrast[digit_mask].max()
        if digit_peak < FAINT_DIGIT_FRACTION * contrast.max():
            faint_digit = _segment_faint_digit(np.minimum(contrast, digit_peak), noise_level)
            if faint_digit.any():
                return faint_digit
    if _is_isolated_digit(digit_mask, mask):
        return _apply_mask(contrast, digit_mask)
    if is_shadow(contrast, mask):
        shadow = apply_opening(contrast, int(MAX_RULE_WIDTH * max(mask.shape) / 2))
        return _segment_faint_digit(contrast - shadow, noise_level)
    if not digit_mask.any():
        faint_digit = _segment_faint_digit(contrast * ~dilate_image(mask, 2), noise_level)
        if faint_digit.any() or is_empty_cell(mask):
            return faint_digit
    return _segment_with_borders(contrast, mask)


def _segment_with_borders(contrast: Array, mask: Array) -> Array:
    """Return the (H, W) `contrast` of the digit in `mask`, with no stroke removed as a border."""
    return _apply_mask(contrast, _group_components(Components.from_mask(mask), contrast))


def _segment_faint_digit(contrast: Array, noise_level: Array) -> Array:
    """Threshold `contrast` again, once a stronger shadow, border or speck has been suppressed.

    Return the (H, W) contrast of the digit, or zeros if there is none.
    """
    mask = _threshold_contrast(contrast, noise_level)
    digit_mask = _group_components(remove_borders(contrast, mask), contrast)
    if _is_isolated_digit(digit_mask, mask) and not is_shadow(contrast, digit_mask):
        return _apply_mask(contrast, digit_mask)
    return np.zeros_like(contrast)


def _group_components(components: Components, contrast: Array) -> Array:
    """Return the (H, W) mask of the main component and those near it.

    The mask is empty if the group is too short for a digit, or the other components outweigh it.
    """
    masses = components.sum_values(contrast)
    if not len(masses):
        return components.mask
    weights = masses * components.sizes
    selected = np.arange(len(masses)) == weights.argmax()
    is_candidate = masses >= SPECK_MASS_FRACTION * masses[selected]
    while True:
        start = components.starts[selected].min(axis=0)
        stop = components.stops[selected].max(axis=0)
        gaps = np.maximum(components.starts - stop, start - components.stops).max(axis=1)
        has_similar_mass = masses >= masses[selected].max() / 2
        max_gap = MAX_GAP_FRACTION * (stop - start).max()
        gap_limits = np.where(has_similar_mass, 2 * max_gap, np.minimum(max_gap, components.sizes))
        is_near = is_candidate & (gaps <= gap_limits)
        if np.array_equal(is_near, selected):
            break
        selected = is_near

    long_side = max(contrast.shape)
    min_height = max(min(MIN_HEIGHT_PIXELS, long_side / 3), MIN_HEIGHT_FRACTION * long_side)
    is_tall_enough = stop[0] - start[0] >= min_height
    is_digit = is_tall_enough and weights @ selected >= MIN_WEIGHT_FRACTION * weights.sum()
    return components.to_mask(selected & is_digit)


def _is_isolated_digit(digit_mask: Array, mask: Array) -> bool:
    """Return whether `digit_mask` is complete without the rest of `mask`.

    It is if it stays away from the image's edge, or from the rest of the foreground.
    """
    if not digit_mask.any():
        return False
    image_height, image_width = mask.shape
    rows = np.flatnonzero(digit_mask.max(axis=1))
    columns = np.flatnonzero(digit_mask.max(axis=0))
    height = int(np.ptp(rows)) + 1
    width = int(np.ptp(columns)) + 1
    margin = min(rows[0], columns[0], image_height - 1 - rows[-1], image_width - 1 - columns[-1])
    has_wide_margin = margin >= MIN_MARGIN_FRACTION * max(mask.shape)
    remainder = mask & ~digit_mask
    is_separate = not (dilate_image(digit_mask, 1 + height // 10) & remainder).any()
    # The crop of a cell may touch the digit on one side.
    is_off_center = 3 * height > image_height and is_cell_border(remainder)
    is_isolated = has_wide_margin or (is_separate and (margin > 0 or is_off_center))
    return bool(2 * height > width and is_isolated)
