"""Read the cells of a ruled grid."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
from PIL import Image, ImageOps

from hopcli.core.arrays import Array, Shape, format_shape
from hopcli.core.errors import HopcliError
from hopcli.recognition import ctc
from hopcli.recognition.alphabet import ALPHABET, BLANK, DIGITS, LETTER, encode_text
from hopcli.recognition.lattice import estimate_rotation, find_grid
from hopcli.recognition.number_model import ColumnPredictions
from hopcli.recognition.strips import COLUMN_STRIDE, STRIP_HEIGHT, standardize_strip
from hopcli.recognition.text_line_reader import TextLineReader

EMPTY_CELL = "."
SEARCH_SIZES = (700, 1100, 400)  # pixels: the long sides at which to search, until a grid is found
MAX_UPSCALE = 3
SEARCH_PADDING = 8  # pixels of background that are added around the image
VIEW_INSETS = (0.12, 0.19)  # as fractions of a cell's side; each gives one view
# Fractions of the digits' contrast.
NOISE_FLOOR_FRACTION = 0.4  # fainter detail is not amplified
SHOW_THROUGH_FRACTION = 0.2  # a fainter cell is attenuated, as print on the reverse has no more


class GridNotFoundError(HopcliError):
    """The image has no ruled grid of the requested shape."""


@dataclass(frozen=True, eq=False)
class Cell:
    """The result of reading one cell."""

    text: str  # a digit, or EMPTY_CELL
    confidence: float
    corners: Array  # (4, 2): x and y


def read_cells(reader: TextLineReader, shape: Shape) -> list[Cell]:
    """Find a ruled grid of `shape` in the image of `reader`, and read its cells row by row."""
    grayscale = reader.channels[0]
    grid_corners = _locate_grid_corners(grayscale, shape, reader.ink)
    quads = np.array(
        [grid_corners[row : row + 2, column : column + 2] for row, column in np.ndindex(shape)]
    )
    cell_images = _rectify_cells(grayscale, grid_corners, quads)
    strips = _standardize_cells(cell_images, reader.ink)
    views = reader.model.predict_columns(list(strips), BLANK + DIGITS)
    candidates = [_decode_digit(view) for view in views]
    scores = _score_candidates(candidates, views)

    cells = []
    for index, (cell_scores, quad) in enumerate(zip(scores, quads, strict=True)):
        text = candidates[len(VIEW_INSETS) * index + cell_scores.argmax()]
        cells.append(Cell(text or EMPTY_CELL, float(cell_scores.max()), quad.reshape(4, 2)))
    return cells


def _locate_grid_corners(grayscale: Image.Image, shape: Shape, ink: str | None) -> Array:
    """Return the (rows + 1, columns + 1, 2) cell corners of the grid of `shape` in `grayscale`."""
    has_larger_grid = False
    for long_side in SEARCH_SIZES:
        scale = min(long_side / max(grayscale.size), MAX_UPSCALE)
        size = [math.ceil(scale * side) for side in grayscale.size]
        resized = grayscale.resize(size, Image.Resampling.BILINEAR, reducing_gap=2)
        if min(resized.size) < STRIP_HEIGHT:
            continue
        pixels = np.asarray(resized)
        angle = estimate_rotation(pixels)
        background = int(np.median(pixels))
        deskewed = ImageOps.expand(resized, SEARCH_PADDING, background).rotate(
            angle, Image.Resampling.BILINEAR, expand=True, fillcolor=background
        )
        deskewed_pixels = np.asarray(deskewed)
        for polarity in [ink] if ink else ["dark", "light"]:
            grid = find_grid(deskewed_pixels if polarity == "dark" else ~deskewed_pixels, shape)
            if grid is None:
                continue
            if grid.is_complete:
                cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
                centered = grid.corners - np.array(deskewed.size) / 2
                unrotated = centered @ [[cos, sin], [-sin, cos]]
                return (unrotated / resized.size + 0.5) * grayscale.size
            has_larger_grid = True
    if has_larger_grid:
        raise GridNotFoundError(
            f"its grid has more than {format_shape(shape)} cells; change `grid`, or `crop` it"
        )
    raise GridNotFoundError(
        f"no ruled grid of {format_shape(shape)} cells was found; check `grid`, or `crop` it"
    )


def _rectify_cells(grayscale: Image.Image, grid_corners: Array, quads: Array) -> Array:
    """Return the uint8 strips of the cells `quads`: one for each cell and each of VIEW_INSETS."""
    cell_height, cell_width = (
        np.hypot(*np.diff(grid_corners, axis=axis).T).mean() for axis in (0, 1)
    )
    reduction = max(int(cell_height / STRIP_HEIGHT / 1.5), 1)
    reduced = grayscale.reduce(reduction)
    column_count = min(max(round(STRIP_HEIGHT // COLUMN_STRIDE * cell_width / cell_height), 4), 32)
    size = COLUMN_STRIDE * column_count, STRIP_HEIGHT
    return np.array(
        [
            _rectify_cell(reduced, quad / reduction, inset, size)
            for quad in quads
            for inset in VIEW_INSETS
        ]
    )


def _rectify_cell(
    grayscale: Image.Image, quad: Array, inset: float, size: tuple[int, int]
) -> Array:
    """Warp a cell, minus the fraction `inset` on each side, to a (width, height) of `size`.

    `quad` is (2, 2, 2): the cell's corners, row by row.
    """
    weights = np.array([[1 - inset, inset], [inset, 1 - inset]])
    inset_quad = np.einsum("ar,bc,rcx->abx", weights, weights, quad)
    (top_left, top_right), (bottom_left, bottom_right) = inset_quad
    corners = [*top_left, *bottom_left, *bottom_right, *top_right]
    supersampled = grayscale.transform(
        (2 * size[0], 2 * size[1]), Image.Transform.QUAD, corners, Image.Resampling.BILINEAR
    )
    return np.asarray(supersampled.reduce(2))


def _standardize_cells(cell_images: Array, ink: str | None) -> Array:
    """Standardize `cell_images` against the digits' contrast, so that empty cells stay empty."""
    view_contrasts = cell_images[:, 4:-4, 4:-4].std(axis=(1, 2))
    contrasts = view_contrasts.reshape(-1, len(VIEW_INSETS))[:, -1]
    outlier_count = len(contrasts) // 30
    digit_contrast = np.sort(contrasts)[-1 - outlier_count] + 1
    relative_contrasts = (contrasts / (SHOW_THROUGH_FRACTION * digit_contrast)).clip(0, 1)
    gains = relative_contrasts.repeat(len(VIEW_INSETS)) ** 3
    strips = standardize_strip(cell_images, ink, NOISE_FLOOR_FRACTION * digit_contrast)
    return strips * gains[:, None, None]


def _decode_digit(view: ColumnPredictions) -> str:
    """Return the most probable of the digits recalled in `view`, or "" if there is none."""
    recalled_probabilities = view.probabilities[np.arange(len(view.classes)), view.classes]
    best_column = (recalled_probabilities * (view.classes > 0)).argmax()
    return ALPHABET[view.classes[best_column]].strip(BLANK)


def _score_candidates(candidates: list[str], views: list[ColumnPredictions]) -> Array:
    """Return the likelihood of each view's candidate, averaged over the views of its cell.

    The result has one row for each cell and one column for each of VIEW_INSETS.
    """
    probabilities = np.array([view.probabilities for view in views])
    # Every class but the digits and the letter counts as a blank.
    folded = probabilities[:, :, : 1 + len(DIGITS)]
    letter_probabilities = probabilities[:, :, ALPHABET.index(LETTER)]
    folded[:, :, 0] = 1 - folded[:, :, 1:].sum(axis=2) - letter_probabilities

    views_per_cell = len(VIEW_INSETS)
    texts = []
    view_indices = []
    for start in range(0, len(views), views_per_cell):
        for candidate_index, view_index in product(range(start, start + views_per_cell), repeat=2):
            texts.append(encode_text(candidates[candidate_index]))
            view_indices.append(view_index)
    likelihoods = ctc.compute_likelihoods(folded[view_indices].clip(0), texts)
    return likelihoods.reshape(-1, views_per_cell, views_per_cell).mean(axis=2)
