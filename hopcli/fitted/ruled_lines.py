"""Detect ruled lines, and the borders of a cell or of a form's box, around a single digit.

`contrast` is an (H, W) image, and `mask` is its foreground.
"""

import numpy as np

from hopcli.core.arrays import Array
from hopcli.fitted.shadows import measure_stroke_width
from hopcli.imaging.components import Components
from hopcli.imaging.morphology import apply_closing, dilate_image

VERTICAL = (0,)  # the `axes` argument of a vertical morphological operation
MIN_RULE_COVERAGE = 0.92  # a ruled line crosses this fraction of the image
MAX_RULE_SLOPE = 0.12  # rows per column
RULE_TOLERANCE = 0.005  # a ruled line's deviation from straight, as a fraction of its length
MAX_RULE_WIDTH = 0.12  # as a fraction of the image's long side
MAX_NARROW_CELL_RULE_WIDTH = 0.02  # the same, in an image narrower than MIN_CELL_ASPECT_RATIO
MIN_RULE_CONTRAST = 0.7  # a ruled line may fade to this fraction of the faintest foreground
OVERWRITE_CONTRAST_RATIO = 1.5  # a stroke this much stronger than a ruled line is written over it
BORDER_MARGIN = 0.22  # cell borders lie within this fraction of the image from its edge
MIN_CELL_ASPECT_RATIO = 0.75  # width / height; a narrower shape is more likely a digit than a cell
MIN_STEM_WIDTH_RATIO = 0.8  # a stem's stroke width, relative to the rest of its digit


def remove_borders(contrast: Array, mask: Array) -> Components:
    """Return the components of `mask` without ruled lines, a box, and fragments at the edge."""
    horizontal_rules = _detect_horizontal_rules(contrast, mask)
    vertical_rules = _detect_horizontal_rules(contrast.T, mask.T).T
    remainder = mask & ~(horizontal_rules | vertical_rules)
    if _is_digit_stem(mask & vertical_rules, remainder):
        remainder = mask & ~horizontal_rules
    components = Components.from_mask(remainder)
    touches_edge = ((components.starts == 0) | (components.stops == mask.shape)).any(axis=1)
    is_fragment = touches_edge & (components.sum_values(_make_center_mask(mask.shape)) == 0)
    return Components.from_mask(components.to_mask(~is_fragment & ~_detect_box(components)))


def is_cell_border(mask: Array) -> bool:
    """Return whether `mask` could be a cell's borders: it spans an image that is not narrow."""
    height, width = mask.shape
    return width >= MIN_CELL_ASPECT_RATIO * height and _is_spanning_image(mask)


def is_empty_cell(mask: Array) -> bool:
    """Return whether a `mask` that was all removed as borders is not a 1 or a square digit."""
    height, width = mask.shape
    is_narrow = width < MIN_CELL_ASPECT_RATIO * height
    max_width = MAX_NARROW_CELL_RULE_WIDTH if is_narrow else MAX_RULE_WIDTH
    is_single_stroke = (
        has_central_foreground(mask)
        and _count_column_runs(mask.T).max() == 1
        and not mask.any(axis=0).all()
    )
    return bool(
        _is_spanning_image(mask)
        and measure_stroke_width(mask) <= max_width
        and not is_single_stroke
    )


def has_central_foreground(masks: Array) -> Array:
    """Return whether each of the (..., H, W) `masks` has foreground inside BORDER_MARGIN."""
    return (masks & _make_center_mask(masks.shape[-2:])).max(axis=(-2, -1))


def _is_digit_stem(vertical_rule: Array, remainder: Array) -> bool:
    """Return whether `vertical_rule` is the stem of a tall 1 or 4 whose rest is `remainder`.

    A stem is central, touches the rest, and has about the same stroke width.
    """
    if not vertical_rule.any():
        return False
    is_central_column = _make_center_mask(vertical_rule.shape).any(axis=0)
    if vertical_rule[:, ~is_central_column].any():
        return False
    if not (dilate_image(vertical_rule, 2) & remainder).any():
        return False
    min_width = MIN_STEM_WIDTH_RATIO * measure_stroke_width(remainder)
    return bool(measure_stroke_width(vertical_rule) > min_width)


def _is_spanning_image(mask: Array) -> bool:
    """Return whether `mask` covers more rows, or more columns, than the image's center has."""
    coverage = max(mask.max(axis=axis).mean() for axis in (0, 1))
    return bool(coverage > 1 - 2 * BORDER_MARGIN)


def _detect_horizontal_rules(contrast: Array, mask: Array) -> Array:
    """Return the mask of thin, nearly horizontal ruled lines, except where strokes cross them."""
    tolerance = 1 + int(RULE_TOLERANCE * mask.shape[1])
    faint_mask = contrast >= MIN_RULE_CONTRAST * contrast.min(initial=255, where=mask)
    rules = _detect_hough_lines(dilate_image(faint_mask, tolerance, VERTICAL), 2 * tolerance)
    thickness = int(np.median(rules.sum(axis=0) / np.maximum(_count_column_runs(rules), 1)))
    if not rules.any() or thickness - 2 * tolerance > MAX_RULE_WIDTH * max(mask.shape):
        return np.zeros_like(mask)

    rules = dilate_image(rules, 1, VERTICAL)
    rule_contrast = np.median((contrast * rules).max(axis=0))
    strokes = mask & (~rules | (contrast > OVERWRITE_CONTRAST_RATIO * rule_contrast))
    # A vertical closing reconnects each stroke across the ruled line that interrupts it.
    radius = thickness // 2 + 2
    padded_strokes = np.pad(strokes, ((radius, radius), (0, 0)))
    reconnected = apply_closing(padded_strokes, radius, VERTICAL)[radius:-radius]
    return rules & ~reconnected


def _detect_hough_lines(mask: Array, rise_step: int) -> Array:
    """Return the pixels of `mask` on straight lines from its left edge to its right edge.

    The Hough transform tries slopes whose total rises are `rise_step` pixels apart.
    """
    height, width = mask.shape
    result = np.zeros_like(mask)
    if mask.max(axis=0).mean() < MIN_RULE_COVERAGE:
        return result
    rows, columns = np.nonzero(mask)
    step_count = int(MAX_RULE_SLOPE * width / rise_step)
    total_rises = rise_step * np.arange(-step_count, step_count + 1)
    rises = total_rises[:, None] * np.linspace(0, 1, width)
    for row_offsets in np.rint(rises).astype(int) + width:  # `width` keeps the bins non-negative
        bins = rows + row_offsets[columns]
        votes = np.bincount(bins, minlength=height + 2 * width)
        is_full = votes >= MIN_RULE_COVERAGE * width
        if is_full.any():
            is_on_rule = is_full[bins]
            result[rows[is_on_rule], columns[is_on_rule]] = True
    return result


def _count_column_runs(mask: Array) -> Array:
    """Return the (W,) number of separate foreground runs in each column of `mask`."""
    return (mask[1:] & ~mask[:-1]).sum(axis=0) + mask[0]


def _detect_box(components: Components) -> Array:
    """Return (K,) flags, true for the largest component if it is a box or ring around a digit."""
    is_box = np.zeros(len(components.sizes), bool)
    if len(is_box) > 1:
        largest = components.sizes.argmax()
        start, stop = components.starts[largest], components.stops[largest]
        (top, left), (bottom, right) = start, stop
        is_enclosed = ((components.starts > start) & (components.stops < stop)).all(axis=1)
        is_tall = components.stops[:, 0] - components.starts[:, 0] > (bottom - top) / 3
        is_wide = right - left > MIN_CELL_ASPECT_RATIO * (bottom - top)
        outline = components.to_mask(np.arange(len(is_box)) == largest)[top:bottom, left:right]
        is_box[largest] = (
            (is_enclosed & is_tall).any() and is_wide and not has_central_foreground(outline)
        )
    return is_box


def _make_center_mask(shape: tuple[int, ...]) -> Array:
    """Return the mask of the region of an image of `shape` that is inside BORDER_MARGIN."""
    rows, columns = (np.abs(np.linspace(-0.5, 0.5, size)) <= 0.5 - BORDER_MARGIN for size in shape)
    return rows[:, None] & columns
