"""Detect the pixel grid of an enlarged bitmap, and sample the image back to that bitmap."""

from functools import cached_property

import numpy as np

from hopcli.core.arrays import Array, Shape, to_bipolar

DEFAULT_SHAPE = (10, 10)
MAX_UNENLARGED_SIDE = 16  # pixels; an image up to this size is not searched for a grid
MAX_NATIVE_SIDE = 128  # an image up to this size that has no grid is read at one cell per pixel
DOWNSAMPLED_SIDE = 64  # a larger image that has no grid is downsampled to this size
MIN_CONTRAST = 16  # of 255; an image with less, and over two gray levels, is all background
CELL_MARGIN = 0.2  # the fraction of a cell, on each side, that resizing and JPEG blur
MIN_BLURRED_CELL_SIZE = 5  # pixels; a smaller cell has no room for a margin
MAX_MISMATCH_FRACTION = 0.04  # of the foreground pixels, which may differ from their cell
MIN_SAMPLED_FRACTION = 0.4  # of the image's foreground density, which the cell centers must have
MIN_EDGE_FRACTION = 0.35  # of the cells' range of brightness, which the sharpest edge must span
MIN_ASPECT_RATIO = 0.85  # the image's height-to-width ratio, divided by that of a compatible grid
MAX_ASPECT_RATIO = 1.18


def is_mid_gray(levels: Array) -> Array:
    """Return which gray `levels` mark unknown pixels in an otherwise black and white image."""
    return (levels >= 120) & (levels <= 136)


class GridSampler:
    """A thresholded grayscale image that can be sampled on any grid of cells.

    Attributes:
        size: The image's (height, width) in pixels.
        is_two_tone: Whether it has exactly two gray levels, and over 4 pixels on each side.
    """

    def __init__(self, grayscale: Array) -> None:
        """Threshold the (H, W) uint8 image `grayscale`."""
        self.size: Shape = grayscale.shape
        self._grayscale = grayscale
        histogram = np.bincount(grayscale.ravel(), minlength=256)
        levels = np.flatnonzero(histogram)
        darkest, lightest = int(levels[0]), int(levels[-1])
        self.is_two_tone = len(levels) == 2 and min(self.size) > 4
        self._unknown_sampler: GridSampler | None = (
            None  # of an image in which unknown pixels are dark
        )
        if len(levels) == 3 and (darkest, lightest) == (0, 255) and is_mid_gray(levels)[1]:
            self._dark_mask = grayscale == 0
            self._unknown_sampler = GridSampler(~is_mid_gray(grayscale) * np.uint8(255))
        else:
            has_contrast = len(levels) == 2 or lightest - darkest >= MIN_CONTRAST
            threshold = _compute_threshold(histogram, darkest, lightest) if has_contrast else 128
            self._dark_mask = grayscale < threshold

    def matches_grid(self, shape: Shape) -> bool:
        """Return whether the cells of a `shape` grid are nearly uniform and lose no content."""
        if self.size[0] < shape[0] or self.size[1] < shape[1]:
            return False
        dark_counts, areas = self._count_cell_pixels(shape)
        light_counts = areas - dark_counts
        foreground_count = min(dark_counts.sum(), light_counts.sum())
        mismatch_count = np.minimum(dark_counts, light_counts).sum()
        dark_fraction = self._integral_image[-1, -1] / self._dark_mask.size
        foreground_fraction = min(dark_fraction, 1 - dark_fraction)
        return bool(
            mismatch_count <= MAX_MISMATCH_FRACTION * foreground_count
            and foreground_count >= MIN_SAMPLED_FRACTION * foreground_fraction * areas.sum()
            and not self._is_gradient(shape)
        )

    def is_foreground_preserved(self, shape: Shape) -> bool:
        """Return whether most foreground pixels lie in foreground cells of a `shape` grid.

        The foreground is the less frequent of dark and light.
        """
        dark_counts, areas = self._count_cell_pixels(shape)
        is_dark_foreground = 2 * dark_counts.sum() < areas.sum()
        foreground_counts = dark_counts if is_dark_foreground else areas - dark_counts
        preserved_count = foreground_counts[2 * foreground_counts >= areas].sum()
        return bool(2 * preserved_count >= foreground_counts.sum())

    def detect_grid(self) -> Shape:
        """Return the coarsest grid of square cells in the image, or else `fallback_shape`."""
        height, width = self.size
        if max(self.size) <= MAX_UNENLARGED_SIDE:
            return self.fallback_shape
        for row_count in range(3, min(height // 2, MAX_NATIVE_SIDE) + 1):
            shape = row_count, round(row_count * width / height)
            if self._can_be_enlargement(shape) and self.matches_grid(shape):
                bitmap = self.sample_bitmap(shape)
                has_equal_rows = (bitmap == bitmap[0]).all()  # a vertical bar matches many grids
                if has_equal_rows and height == width and self.matches_grid(DEFAULT_SHAPE):
                    return DEFAULT_SHAPE
                return shape
        return self.fallback_shape

    @property
    def fallback_shape(self) -> Shape:
        """The shape in which to sample the image if it has no grid."""
        height, width = self.size
        scale = DOWNSAMPLED_SIDE / max(self.size) if max(self.size) > MAX_NATIVE_SIDE else 1
        return max(round(height * scale), 1), max(round(width * scale), 1)

    def is_compatible_with(self, shape: Shape) -> bool:
        """Return whether the image is a `shape` grid, or has its proportions at twice the size."""
        aspect_ratio = self.size[0] * shape[1] / (self.size[1] * shape[0])
        has_same_proportions = MIN_ASPECT_RATIO < aspect_ratio < MAX_ASPECT_RATIO
        is_large_enough = self.size[0] >= 2 * shape[0] and self.size[1] >= 2 * shape[1]
        return (is_large_enough and has_same_proportions) or self.matches_grid(shape)

    def sample_bitmap(self, shape: Shape) -> Array:
        """Return the image as an int8 bitmap of `shape`: +1 for dark, −1 for light, 0 for unknown.

        The image is never cropped or shifted.
        """
        dark_counts, areas = self._count_cell_pixels(shape)
        bitmap = to_bipolar(2 * dark_counts > areas)
        if self._unknown_sampler is not None:
            bitmap[self._unknown_sampler.sample_bitmap(shape) > 0] = 0
        return bitmap

    def _can_be_enlargement(self, shape: Shape) -> bool:
        """Return whether the image's size is plausible for an enlarged bitmap of `shape`."""
        row_count, column_count = shape
        height, width = self.size
        cell_size = height / row_count
        width_error = abs(column_count * cell_size - width)
        if column_count <= 0 or width_error > max(0.1 * cell_size, 1):  # the cells are not square
            return False
        if cell_size >= MIN_BLURRED_CELL_SIZE:
            return True
        is_integer_scale = cell_size.is_integer() and width_error == 0
        return is_integer_scale and (cell_size > 2 or row_count >= 8)

    def _is_gradient(self, shape: Shape) -> bool:
        """Return whether the brightness changes only gradually between the cells of `shape`."""
        rows, columns = (
            (2 * np.arange(cell_count) + 1) * pixel_count // (2 * cell_count)
            for pixel_count, cell_count in zip(self.size, shape, strict=True)
        )
        centers = self._grayscale[np.ix_(rows, columns)].astype(int)
        largest_step = max(np.abs(np.diff(centers, axis=axis)).max(initial=0) for axis in (0, 1))
        return bool(largest_step < MIN_EDGE_FRACTION * np.ptp(centers))

    def _count_cell_pixels(self, shape: Shape) -> tuple[Array, Array]:
        """Count the dark pixels, and all pixels, in the center of each cell of a `shape` grid."""
        tops, bottoms = _compute_center_bounds(self.size[0], shape[0])
        lefts, rights = _compute_center_bounds(self.size[1], shape[1])
        row_sums = self._integral_image[bottoms] - self._integral_image[tops]
        return row_sums[:, rights] - row_sums[:, lefts], np.outer(bottoms - tops, rights - lefts)

    @cached_property
    def _integral_image(self) -> Array:
        """The (H + 1, W + 1) summed-area table of the dark pixels."""
        sums = self._dark_mask.cumsum(axis=1, dtype=np.int32).cumsum(axis=0, dtype=np.int32)
        return np.pad(sums, ((1, 0), (1, 0)))


def _compute_center_bounds(pixel_count: int, cell_count: int) -> tuple[Array, Array]:
    """Return the start and stop pixel of each cell along one axis, without the cell's margins."""
    cell_size = pixel_count / cell_count
    margin = CELL_MARGIN * cell_size if cell_size >= MIN_BLURRED_CELL_SIZE else 0
    edges = np.arange(cell_count) * cell_size
    starts = np.minimum(np.rint(edges + margin), pixel_count - 1).astype(int)
    stops = np.maximum(np.rint(edges + cell_size - margin).astype(int), starts + 1)
    return starts, stops


def _compute_threshold(histogram: Array, darkest: int, lightest: int) -> float:
    """Return the gray level midway between the means of the dark and light pixels (isodata)."""
    levels = np.arange(256)
    threshold = (darkest + lightest) / 2
    for _ in range(4):
        is_dark = levels < threshold
        dark_mean = np.average(levels[is_dark], weights=histogram[is_dark])
        light_mean = np.average(levels[~is_dark], weights=histogram[~is_dark])
        threshold = (dark_mean + light_mean) / 2
    return threshold
