"""Find a ruled grid by growing a lattice of intersections from one cell, under perspective.

Points are (x, y) in pixels. A node is a lattice position, (column, row), relative to the seed cell.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hopcli.core.arrays import Array, Shape
from hopcli.imaging.components import Components
from hopcli.imaging.filters import convolve_binomial
from hopcli.imaging.morphology import apply_closing, dilate_image, extract_ruled_lines

MAX_RULE_WIDTH = 13  # pixels
MIN_RULE_RADIUS = 7  # a ruled line runs straight for this many pixels in both directions
MIN_RULE_CONTRAST = 0.1  # relative to the strongest ruled lines; show-through is fainter
MIN_CELL_SIDE = 12  # pixels
MAX_EDGE_SLOPE = 0.25  # of the seed cell's edges, relative to the image's axes
MAX_NEIGHBOR_CANDIDATES = 4  # the nearest intersections that may end an edge of the seed cell
MAX_SEED_COUNT = 14
SNAP_DISTANCE = 0.2  # from an intersection to its predicted point, as a fraction of a cell's side
MIN_EDGE_COVERAGE = 0.8  # the fraction of a grid's cell edges that must be ruled
EDGE_SAMPLE_POSITIONS = np.linspace(0.2, 0.8, 6)  # as fractions of a cell edge


@dataclass(frozen=True, eq=False)
class Grid:
    """A candidate for the ruled grid."""

    corners: Array  # (rows + 1, columns + 1, 2): x and y
    edge_coverage: float  # the fraction of its cell edges that are ruled
    is_complete: bool  # whether the ruled lines end at its border


class RuleMasks(NamedTuple):
    """The (H, W) masks of an image's ruled lines."""

    horizontal: Array
    vertical: Array


def estimate_rotation(grayscale: Array) -> float:
    """Return the angle of the dominant edges in `grayscale` from the axes, within ±45 degrees."""
    blurred = convolve_binomial(convolve_binomial(grayscale.astype(np.float32), axis=0), axis=1)
    dx = blurred[1:-1:2, 2::2] - blurred[1:-1:2, :-2:2]
    dy = blurred[2::2, 1:-1:2] - blurred[:-2:2, 1:-1:2]
    gradients = dx + 1j * dy
    # The fourth power gives the same angle to gradients that are a multiple of 90° apart.
    squares = gradients * gradients
    votes = squares * squares / (np.abs(squares) + 400) ** 1.5
    return float(np.degrees(np.angle(votes.sum()) / 4))


def find_grid(grayscale: Array, shape: Shape) -> Grid | None:
    """Return the best grid of `shape` with dark ruled lines in the deskewed image `grayscale`."""
    horizontal = _detect_horizontal_rules(grayscale)
    vertical = _detect_horizontal_rules(grayscale.T).T
    intersections = _find_intersections(horizontal, vertical)
    # A pixel that runs in both directions belongs to a texture.
    rules = RuleMasks(
        dilate_image(horizontal & ~vertical, 2), dilate_image(vertical & ~horizontal, 2)
    )
    image_center = np.array(grayscale.shape[::-1]) / 2
    is_available = np.ones(len(intersections), bool)
    grids: list[Grid] = []
    for seed_index in np.argsort(_compute_lengths(intersections - image_center)):
        if not is_available[seed_index]:
            continue
        seed_cell = _find_seed_cell(intersections, seed_index, rules)
        if seed_cell is None:
            continue
        corners, matched_indices = _grow_lattice(intersections, seed_cell, shape)
        grid = _select_best_window(corners, rules, shape)
        grids.append(grid)
        if grid.edge_coverage >= MIN_EDGE_COVERAGE:
            is_available[matched_indices] = False
        if len(grids) == MAX_SEED_COUNT or _score_grid(grid) > min(grayscale.shape):
            break
    ruled_grids = (grid for grid in grids if grid.edge_coverage >= MIN_EDGE_COVERAGE)
    return max(ruled_grids, key=_score_grid, default=None)


def _compute_lengths(vectors: Array) -> Array:
    """Return the Euclidean length of each of the (..., 2) `vectors`."""
    return np.hypot(vectors[..., 0], vectors[..., 1])


def _score_grid(grid: Grid) -> float:
    """Score `grid` by coverage and size: a newspaper prints a smaller solution by the puzzle."""
    diagonal = float(_compute_lengths(grid.corners[-1, -1] - grid.corners[0, 0]))
    return grid.edge_coverage**4 * diagonal


def _detect_horizontal_rules(grayscale: Array) -> Array:
    """Return the mask of the thin, dark, horizontal ruled lines in the (H, W) `grayscale`."""
    width = grayscale.shape[1]
    padded = np.pad(grayscale.astype(np.int16), ((0, 0), (2, 2)), "edge")
    smoothed = np.sum([padded[:, shift : shift + width] for shift in range(5)], 0, np.int16)
    background = apply_closing(smoothed, MAX_RULE_WIDTH // 2, (0,))
    contrast = (background - smoothed) * (np.float32(255) / (background + 100))
    contrast = contrast.clip(0, 255).astype(np.uint8)
    response = extract_ruled_lines(contrast, MIN_RULE_RADIUS, axis=1)
    median, peak = np.quantile(response[::3, ::3], [0.5, 0.99])
    global_threshold = max(3 + 2 * median, MIN_RULE_CONTRAST * peak)
    threshold = np.maximum(global_threshold, dilate_image(response, 5, (0,)) // 3)
    return (response > threshold) & (contrast >= response // 2)


def _find_intersections(horizontal: Array, vertical: Array) -> Array:
    """Return the (K, 2) points at which the masks `horizontal` and `vertical` cross."""
    # Each mask has a gap where the other crosses it, so both are extended along their direction.
    radius = MAX_RULE_WIDTH // 2
    overlap = dilate_image(horizontal, radius, (1,)) & dilate_image(vertical, radius, (0,))
    components = Components.from_mask(overlap)
    return (components.starts + components.stops)[:, ::-1] / 2


def _measure_coverage(starts: Array, stops: Array, rule_mask: Array) -> Array:
    """Return the fraction in `rule_mask` of each edge from the (..., 2) `starts` to `stops`."""
    offsets = EDGE_SAMPLE_POSITIONS[:, None] * (stops - starts)[..., None, :]
    points = (starts[..., None, :] + offsets).clip(-9, 1e5)  # so that the cast cannot overflow
    x = points[..., 0].astype(int)
    y = points[..., 1].astype(int)
    height, width = rule_mask.shape
    is_inside = (x >= 0) & (y >= 0) & (x < width) & (y < height)
    return (rule_mask[y * is_inside, x * is_inside] & is_inside).mean(axis=-1)


def _find_seed_cell(intersections: Array, seed_index: int, rules: RuleMasks) -> Array | None:
    """Return the (4, 2) corners, row by row, of the cell whose top left is `seed_index`, if any."""
    origin = intersections[seed_index]
    offsets = intersections - origin
    edges = []
    for axis, rule_mask in enumerate(rules):
        distances = offsets[:, axis]
        is_aligned = np.abs(offsets[:, 1 - axis]) < MAX_EDGE_SLOPE * distances
        candidates = np.flatnonzero((distances >= MIN_CELL_SIDE) & is_aligned)
        candidates = candidates[np.argsort(distances[candidates])[:MAX_NEIGHBOR_CANDIDATES]]
        coverage = _measure_coverage(origin, intersections[candidates], rule_mask)
        connected = candidates[coverage > MIN_EDGE_COVERAGE]
        if not len(connected):
            return None
        edges.append(offsets[connected[0]])
    top_edge, left_edge = edges
    corner_errors = _compute_lengths(offsets - top_edge - left_edge)
    if corner_errors.min() > SNAP_DISTANCE * min(top_edge[0], left_edge[1]):
        return None
    return origin + np.array([(0, 0), top_edge, left_edge, offsets[corner_errors.argmin()]])


def _grow_lattice(intersections: Array, seed_cell: Array, shape: Shape) -> tuple[Array, Array]:
    """Extend `seed_cell` ring by ring, to a grid of `shape` in every direction.

    Return the (rows, columns, 2) points of all nodes, and the indices of the `intersections` that
    were matched to nodes outside the seed cell.
    """
    node_rows, node_columns = np.mgrid[-shape[0] - 1 : shape[0] + 3, -shape[1] - 1 : shape[1] + 3]
    nodes = np.stack([node_columns, node_rows], axis=-1).reshape(-1, 2).astype(float)
    rings = np.abs(nodes - 0.5).max(axis=1) - 0.5
    is_matched = rings == 0
    points = np.zeros_like(nodes)
    points[is_matched] = seed_cell
    intersection_indices = np.zeros(len(nodes), int)
    snap_radius = SNAP_DISTANCE * min(_compute_lengths(seed_cell[1:3] - seed_cell[0]))

    last_ring = max(shape) + 1
    for ring in [*range(1, last_ring + 1), last_ring]:
        is_near_match = dilate_image(is_matched.reshape(node_rows.shape), 2).ravel()
        frontier = np.flatnonzero((rings <= ring) & ~is_matched & is_near_match)
        predicted = _predict_points(nodes[is_matched], points[is_matched], nodes[frontier])
        x, y = predicted.T[:, :, None]
        squared_distances = (x - intersections[:, 0]) ** 2 + (y - intersections[:, 1]) ** 2
        is_close = squared_distances.min(axis=1) < snap_radius**2
        snapped = frontier[is_close]
        intersection_indices[snapped] = squared_distances.argmin(axis=1)[is_close]
        points[snapped] = intersections[intersection_indices[snapped]]
        is_matched[snapped] = True
    corners = _predict_points(nodes[is_matched], points[is_matched], nodes)
    return corners.reshape(*node_rows.shape, 2), intersection_indices[is_matched & (rings > 0)]


def _predict_points(nodes: Array, points: Array, query_nodes: Array) -> Array:
    """Return the points of `query_nodes`, given that the (K, 2) `nodes` lie at `points`.

    A homography models the perspective, and the residuals of nearby nodes model a bent page.
    """
    center = points.mean(axis=0)
    scale = points.std() + 1
    homography = _fit_homography(nodes, (points - center) / scale)

    def project_nodes(inputs: Array) -> Array:
        homogeneous = inputs @ homography[:, :2].T + homography[:, 2]
        return center + scale * homogeneous[:, :2] / np.maximum(homogeneous[:, 2:], 0.05)

    squared_distances = (
        (query_nodes**2).sum(axis=1)[:, None] + (nodes**2).sum(axis=1) - 2 * query_nodes @ nodes.T
    )
    weights = 1 / (1 + squared_distances) ** 3
    residuals = points - project_nodes(nodes)
    corrections = weights @ residuals / (weights.sum(axis=1, keepdims=True) + 1e-3)
    return project_nodes(query_nodes) + corrections


def _fit_homography(sources: Array, targets: Array) -> Array:
    """Return the (3, 3) least-squares homography from the (K, 2) `sources` to `targets`.

    Its two perspective terms are regularized toward an affine map.
    """
    equations = np.zeros((len(sources), 2, 8))
    equations[:, 0, :3] = equations[:, 1, 3:6] = np.column_stack([sources, np.ones(len(sources))])
    equations[:, :, 6:] = -targets[:, :, None] * sources[:, None]
    design = equations.reshape(-1, 8)
    regularizer = np.diag([1e-9] * 6 + [0.3 * np.square(targets).mean()] * 2)
    coefficients = np.linalg.solve(design.T @ design + regularizer, design.T @ targets.ravel())
    return np.append(coefficients, 1).reshape(3, 3)


def _select_best_window(corners: Array, rules: RuleMasks, shape: Shape) -> Grid:
    """Return the window of `shape` cells in the lattice `corners` whose edges are best covered."""
    row_count, column_count = shape
    horizontal = _measure_coverage(corners[:, :-1], corners[:, 1:], rules.horizontal) ** 2
    vertical = _measure_coverage(corners[:-1], corners[1:], rules.vertical) ** 2
    totals = sliding_window_view(horizontal, (row_count + 1, column_count)).sum(axis=(2, 3))
    totals += sliding_window_view(vertical, (row_count, column_count + 1)).sum(axis=(2, 3))
    interior = totals[1:-1, 1:-1]  # a window needs a cell on every side for `outward_edges`
    top, left = (int(index) + 1 for index in np.unravel_index(interior.argmax(), interior.shape))
    bottom = top + row_count
    right = left + column_count
    rows = slice(top, bottom + 1)
    columns = slice(left, right + 1)

    edge_count = 2 * row_count * column_count + row_count + column_count
    edge_coverage = float(totals[top, left] / edge_count)
    row_coverage = vertical[top:bottom, columns].mean(axis=1)
    column_coverage = horizontal[rows, left:right].mean(axis=0)
    if min(row_coverage.min(), column_coverage.min()) <= MIN_EDGE_COVERAGE / 2:
        edge_coverage = 0.0  # the grid in the image has a row or a column too few
    outward_edges = (
        vertical[top - 1, columns],
        vertical[bottom, columns],
        horizontal[rows, left - 1],
        horizontal[rows, right],
    )
    is_complete = all(side.mean() < MIN_EDGE_COVERAGE for side in outward_edges)
    return Grid(corners[rows, columns], edge_coverage, is_complete)
