"""The hypothesis that a probe is a stored pattern deformed, and the registration that undoes that.

Each pattern is rendered from its signed distance field under a fixed sample of warps and stroke
widths. These templates only choose the warp: a registered probe holds the probe's own values.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hopcli.core.arrays import Array, Shape, flatten_bitmaps, to_bipolar
from hopcli.core.patterns import Patterns
from hopcli.core.resampling import make_pixel_coordinates, resize_by_area, sample_bilinear
from hopcli.corruption.copies import CopyEstimator
from hopcli.corruption.smoothness import SmoothnessModel
from hopcli.corruption.warps import Warps

MAX_GRID_SIZE = 144  # pixels; a larger bitmap is compared on a coarser grid
TEMPLATE_COUNT = 20_000  # patterns times warps, as far as WARP_COUNTS allows
WARP_COUNTS = (120, 1_000)  # the least and the most
MAX_EXAMPLES = 400  # of a larger set of patterns, only so many are deformed
GROUP_COUNT = 9  # the warps form groups, and a pattern's best warp in each group is scored
NOISE_RATES = np.array([0.01, 0.04, 0.1, 0.21])
NOISE_PRIORS = np.array([0.1, 0.25, 0.3, 0.35], np.float32)
RANKING_RATE_INDEX = 2  # the noise rate under which a group's best warp is chosen
LEVELS = 2  # a template's pixel is an integer from −LEVELS (background) to LEVELS (foreground)
EDGE_WIDTH = 0.6  # grid pixels from a stroke's edge to where a template is certain
STROKE_SCALES = (0.5, 1.3)  # of the stored strokes' width
MIN_STROKE_RADIUS = 0.45  # grid pixels
BOLD_STROKE_RADIUS = 0.11  # of the height; strokes reach this however thin the stored ones are
# A redrawn glyph's pixel errors are correlated, so the likelihood overstates the differences
# between patterns. At 100 pixels, their log odds are divided by this.
TEMPERATURE = 2.0
# The probability that a deformed probe is another form of a glyph, and resembles a wrong label.
OTHER_FORM_PROBABILITY = 0.04
# Under each noise rate, a pixel at level t is foreground with log odds 2·slope·t.
SLOPES = (np.log(1 / NOISE_RATES - 1) / (2 * LEVELS)).astype(np.float32)

UPSAMPLING = 3  # samples of the distance field to a grid pixel
PADDING = 3  # grid pixels around the frame, and the greatest distance that is measured
SMOOTHING = 0.5  # pixels: rounds the steps of a bitmap's outline


class DeformationFit(NamedTuple):
    """How well the deformed patterns explain B probes."""

    log_ratios: Array  # (B,): the log-likelihood ratio of a deformed pattern to any smooth glyph
    copy_log_ratios: Array  # (B,): the same for a corrupted copy on a coarser grid, or −inf
    class_posteriors: Array  # (B, classes)
    warp_indices: Array  # (B, GROUP_COUNT): the best warps of the most probable pattern
    warp_weights: Array  # (B, GROUP_COUNT): their weights, which sum to 1


class DeformationEstimator:
    """The (P, H, W) `patterns`, whose class indices are (P,) `classes`, under a sample of warps.

    Attributes:
        is_complete: Whether every pattern is deformed. If not, the others are likely to recall a
            probe better as it is than registered to one of these.
        values_per_probe: The size of the largest temporary array that one probe needs.
    """

    def __init__(self, patterns: Array, classes: Array) -> None:
        self._shape = patterns.shape[1:]
        self._grid = _choose_grid(self._shape)
        self._class_count = int(classes.max()) + 1
        selected = _select_examples(classes)
        self.is_complete = len(selected) == len(patterns)
        patterns, self._classes = patterns[selected], classes[selected]
        grid_patterns = Patterns.from_pixels(_reduce_to_grid(patterns))
        self._smoothness = SmoothnessModel(grid_patterns.pixels)
        self._grid_copies = CopyEstimator(grid_patterns, self._classes)

        warp_count = np.clip(TEMPLATE_COUNT // len(patterns), *WARP_COUNTS)
        glyph_width = max(float((patterns > 0).any(axis=1).mean()), 0.1)
        self._warps = Warps.from_prior(warp_count // GROUP_COUNT * GROUP_COUNT, glyph_width)
        distances = _compute_signed_distances(patterns, self._grid)
        self._stroke_radius = _estimate_stroke_radius(distances)
        self._warp_radii = self._choose_warp_radii()
        self._templates = self._render_templates(distances)
        self._log_normalizers = _compute_log_normalizers(self._templates)
        self.values_per_probe = max(len(self._templates), 8 * GROUP_COUNT * patterns[0].size)

    def fit_probes(self, bitmaps: Array) -> DeformationFit:
        """Score the (B, H, W) int8 `bitmaps` against every template."""
        grid_bitmaps = _reduce_to_grid(bitmaps)
        probes = flatten_bitmaps(grid_bitmaps).astype(np.float32)
        probe_count = len(probes)

        # The overlaps and the penalties are integers, so no result depends on its batch.
        penalties = np.rint(self._log_normalizers[RANKING_RATE_INDEX] / SLOPES[RANKING_RATE_INDEX])
        scores = probes @ self._templates.T
        scores -= penalties
        groups = scores.reshape(probe_count, len(self._classes) * GROUP_COUNT, -1)
        best = groups.argmax(axis=2) + np.arange(0, len(self._templates), groups.shape[2])
        best_overlaps = np.take_along_axis(scores, best, axis=1) + penalties[best]

        known_fractions = np.abs(probes).mean(axis=1)[:, None, None]
        by_rate = best_overlaps[:, None] * SLOPES[:, None]
        by_rate -= self._log_normalizers.T[best].swapaxes(1, 2) * known_fractions
        peaks = by_rate.max(axis=(1, 2))
        by_rate -= peaks[:, None, None]
        odds = (NOISE_PRIORS[:, None] * np.exp(by_rate.clip(-60))).sum(axis=1)
        log_evidence = peaks + np.log(odds.sum(axis=1) / len(self._templates))

        odds = odds.reshape(probe_count, -1, GROUP_COUNT)
        pattern_odds = odds.sum(axis=2) ** (1 / (TEMPERATURE * (probes.shape[1] / 100) ** 0.5))
        class_odds = np.zeros((probe_count, self._class_count))
        np.add.at(class_odds.T, self._classes, pattern_odds.T)
        class_posteriors = class_odds / class_odds.sum(axis=1, keepdims=True)
        most_probable = np.arange(probe_count), pattern_odds.argmax(axis=1)
        warp_odds = np.sqrt(odds[most_probable])
        smooth_evidence = self._smoothness.compute_log_evidence(grid_bitmaps)
        copy_evidence = np.full(probe_count, -np.inf)
        if self._grid != self._shape:  # which forgives a copy the same detail as a deformation
            copies = self._grid_copies.score_rows(
                flatten_bitmaps(grid_bitmaps), np.arange(probe_count)
            )
            copy_evidence = copies.log_evidence
        return DeformationFit(
            log_evidence - smooth_evidence,
            copy_evidence - smooth_evidence,
            class_posteriors + OTHER_FORM_PROBABILITY * (1 / self._class_count - class_posteriors),
            best.reshape(odds.shape)[most_probable] % len(self._warp_radii),
            warp_odds / warp_odds.sum(axis=1, keepdims=True),
        )

    def register_probes(self, bitmaps: Array, warp_indices: Array, warp_weights: Array) -> Array:
        """Return (B, N), from −1 to 1: the (B, H, W) `bitmaps` resampled into the patterns' frame.

        Each value is a mean of the bitmap's own pixels, over the (B, K) `warp_indices` by their
        `warp_weights`. A point outside the bitmap is unknown, and counts as 0.
        """
        points = self._warps.map_to_probe(make_pixel_coordinates(self._shape), warp_indices)
        samples = sample_bilinear(bitmaps, np.moveaxis(points, 2, 1), outside_value=0)
        return (samples * warp_weights[:, :, None]).sum(axis=1)

    def describe_warps(self, warp_indices: Array, warp_weights: Array) -> Array:
        """Return the (B, 5) values of DEFORMATION_KEYS, as means over the (B, K) warps."""
        return (self._warp_descriptions[warp_indices] * warp_weights[:, :, None]).sum(axis=1)

    @cached_property
    def _warp_descriptions(self) -> Array:
        """The (W, 5) values of DEFORMATION_KEYS. A positive slant leans to the right."""
        # The columns are the images of the pattern's downward and rightward axes.
        (down_y, right_y), (down_x, right_x) = np.linalg.inv(self._warps.matrices).transpose(
            1, 2, 0
        )
        aspect = self._shape[1] / self._shape[0]
        rotations = np.degrees(np.arctan2(-right_y, right_x * aspect))
        slants = rotations - np.degrees(np.arctan2(down_x * aspect, down_y))
        widths, heights = np.hypot(right_x, right_y), np.hypot(down_x, down_y)
        strokes = self._warp_radii / self._stroke_radius
        return np.column_stack([widths, heights, strokes, rotations, slants])

    def _choose_warp_radii(self) -> Array:
        """Return (W,): half the stroke width under each warp, in grid pixels."""
        thinnest = max(STROKE_SCALES[0] * self._stroke_radius, MIN_STROKE_RADIUS)
        thickest = max(STROKE_SCALES[1] * self._stroke_radius, BOLD_STROKE_RADIUS * self._grid[0])
        radii = thinnest + (thickest - thinnest) * self._warps.stroke_quantiles
        return np.where(self._warps.is_rigid, np.float32(self._stroke_radius), radii)

    def _render_templates(self, distances: Array) -> Array:
        """Return (P·W, grid size) float32 levels: each of `distances` under each warp."""
        slope_y, slope_x = np.gradient(distances, axis=(1, 2))
        verticalities = (slope_y**2 + 1e-6) / (slope_y**2 + slope_x**2 + 2e-6)

        points = self._warps.map_to_pattern(make_pixel_coordinates(self._grid))
        half_sides = np.array(self._grid, np.float32)[:, None] / 2
        samples = ((points + 1) * half_sides + PADDING) * UPSAMPLING
        rows = samples[:, 0].clip(0, distances.shape[1] - 1).astype(np.intp)
        columns = samples[:, 1].clip(0, distances.shape[2] - 1).astype(np.intp)
        indices = rows * distances.shape[2] + columns

        # A pen keeps its width however the glyph is stretched. So the distance from the stroke's
        # axis is converted to the probe's frame, by the stretch along the outline's normal.
        squared_stretches = (self._warps.matrices**2).sum(axis=2)
        squared_stretches[self._warps.is_rigid] = 1
        vertical, horizontal = np.hsplit(squared_stretches, 2)
        templates = flatten_bitmaps(distances - np.float32(self._stroke_radius)).take(
            indices, axis=1
        )
        for template, verticality in zip(templates, verticalities, strict=True):
            stretch = verticality.take(indices)
            stretch *= vertical - horizontal
            stretch += horizontal
            template /= np.sqrt(stretch, out=stretch)
            template += self._warp_radii[:, None]
            template *= LEVELS / EDGE_WIDTH
            np.rint(template.clip(-LEVELS, LEVELS, out=template), out=template)
        return templates.reshape(-1, templates.shape[2])


def _select_examples(classes: Array) -> Array:
    """Return the indices of at most MAX_EXAMPLES patterns, spread evenly over the `classes`."""
    order = classes.argsort(kind="stable")
    ranks = np.arange(len(order)) - np.searchsorted(classes[order], classes[order])
    return np.sort(order[ranks.argsort(kind="stable")[:MAX_EXAMPLES]])


def _choose_grid(shape: Shape) -> Shape:
    """Return the shape of the grid on which bitmaps of `shape` are compared."""
    scale = min(math.sqrt(MAX_GRID_SIZE / math.prod(shape)), 1)
    return max(round(shape[0] * scale), 1), max(round(shape[1] * scale), 1)


def _reduce_to_grid(bitmaps: Array) -> Array:
    """Return the (B, H, W) int8 `bitmaps` on their grid, keeping strokes thinner than a cell."""
    grid = _choose_grid(bitmaps.shape[1:])
    if grid == bitmaps.shape[1:]:
        return bitmaps
    means = resize_by_area(bitmaps, grid).round(3)
    ranked = np.sort(flatten_bitmaps(means), axis=1)
    background, foreground = ranked[:, ranked.shape[1] // 4], ranked[:, -1 - ranked.shape[1] // 12]
    thresholds = np.minimum((background + foreground) / 2, 0)
    is_known = resize_by_area(bitmaps != 0, grid) > 0.49
    return to_bipolar(means > thresholds[:, None, None]) * is_known


def _compute_log_normalizers(templates: Array) -> Array:
    """Return (rates, J): the log partition function of each of the (J, N) `templates`."""
    magnitudes = np.abs(templates)
    totals = magnitudes @ np.ones(magnitudes.shape[1], np.float32)
    # The sum and the sum of squares determine how many pixels have the magnitudes 0, 1 and 2.
    twos = (np.einsum("ij,ij->i", magnitudes, magnitudes) - totals) / 2
    ones = totals - 2 * twos
    counts = np.array([magnitudes.shape[1] - ones - twos, ones, twos])
    return np.log(2 * np.cosh(np.outer(SLOPES, np.arange(LEVELS + 1, dtype=np.float32)))) @ counts


def _compute_signed_distances(patterns: Array, grid: Shape) -> Array:
    """Return the distance to each pattern's outline in `grid` pixels, positive inside.

    The field covers the grid and PADDING pixels around it, with UPSAMPLING samples to a pixel.
    """
    kernels = []
    for side, grid_side in zip(patterns.shape[1:], grid, strict=True):
        positions = (np.arange((grid_side + 2 * PADDING) * UPSAMPLING) + 0.5) / UPSAMPLING - PADDING
        offsets = positions[:, None] * side / grid_side - 0.5 - np.arange(side)
        density = np.exp(-0.5 * np.minimum((offsets / SMOOTHING) ** 2, 50))
        kernels.append((density / (SMOOTHING * math.sqrt(2 * math.pi))).astype(np.float32))
    is_inside = kernels[0] @ (patterns > 0).astype(np.float32) @ kernels[1].T > 0.44

    reach = PADDING * UPSAMPLING
    squared = np.array([is_inside, ~is_inside]) * np.uint8(reach**2)
    for _ in range(2):  # the squared Euclidean distance separates by axis
        source = squared.swapaxes(2, 3).copy()
        squared = source.copy()
        for step in range(1, reach):
            np.minimum(
                squared[:, :, step:], source[:, :, :-step] + step**2, out=squared[:, :, step:]
            )
            np.minimum(
                squared[:, :, :-step], source[:, :, step:] + step**2, out=squared[:, :, :-step]
            )
    inner, outer = np.sqrt(squared, dtype=np.float32)
    return np.where(is_inside, inner - 0.5, 0.5 - outer) / np.float32(UPSAMPLING)


def _estimate_stroke_radius(distances: Array) -> float:
    """Return half the typical stroke width: across a stroke, the mean depth is half of that."""
    depths = distances[distances > 0]
    return 2 * float(depths.mean()) if len(depths) else 0.5
