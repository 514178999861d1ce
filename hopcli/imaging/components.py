"""Connected components of binary masks."""

from dataclasses import dataclass

import numpy as np

from hopcli.core.arrays import Array


@dataclass(frozen=True, eq=False)
class Components:
    """The K 8-connected components of one (H, W) mask."""

    mask: Array
    pixel_labels: Array  # the component index of each true pixel of `mask`, in row-major order
    starts: Array  # (K, 2): the first row and column of each bounding box
    stops: Array  # (K, 2): one past its last row and column

    @classmethod
    def from_mask(cls, mask: Array) -> Components:
        """Label the components of the (H, W) boolean `mask`."""
        rows, lefts, rights, roots = _find_runs(mask)
        unique_roots, run_labels = np.unique(roots, return_inverse=True)
        starts = np.full((len(unique_roots), 2), max(mask.shape))
        stops = np.zeros((len(unique_roots), 2), int)
        for axis, (start, stop) in enumerate([(rows, rows + 1), (lefts, rights)]):
            np.minimum.at(starts[:, axis], run_labels, start)
            np.maximum.at(stops[:, axis], run_labels, stop)
        return cls(mask, np.repeat(run_labels, rights - lefts), starts, stops)

    @property
    def sizes(self) -> Array:
        """The (K,) lengths of the longer side of each component's bounding box."""
        return (self.stops - self.starts).max(axis=1)

    def sum_values(self, values: Array) -> Array:
        """Return the (K,) sums of the (H, W) `values` over each component."""
        return np.bincount(self.pixel_labels, values[self.mask], len(self.starts))

    def to_mask(self, selected: Array) -> Array:
        """Return the (H, W) mask of the components for which the (K,) `selected` is true."""
        mask = np.zeros_like(self.mask)
        mask[self.mask] = selected[self.pixel_labels]
        return mask


def count_components(masks: Array) -> Array:
    """Return the (B,) number of components in each of the (B, H, W) `masks`."""
    # An empty row under each mask lets the whole batch be labeled as one image.
    padded = np.pad(masks, ((0, 0), (0, 1), (0, 0)))
    rows, _, _, roots = _find_runs(padded.reshape(-1, masks.shape[2]))
    root_rows = rows[roots == np.arange(len(roots))]
    return np.bincount(root_rows // padded.shape[1], minlength=len(masks))


def measure_perimeter(masks: Array) -> Array:
    """Count the pixel sides between foreground and background in each (..., H, W) mask."""
    horizontal_sides = np.diff(masks, axis=-2, prepend=False, append=False)
    vertical_sides = np.diff(masks, axis=-1, prepend=False, append=False)
    return horizontal_sides.sum(axis=(-2, -1)) + vertical_sides.sum(axis=(-2, -1))


def _find_runs(mask: Array) -> tuple[Array, Array, Array, Array]:
    """Return the row, start column, stop column and root of each horizontal run in `mask`.

    A run's root is the index of the first run of its component.
    """
    stride = mask.shape[1] + 1
    transitions = np.flatnonzero(np.diff(mask, axis=1, prepend=False, append=False))
    starts, stops = transitions[::2], transitions[1::2]

    # The runs that touch a run from below have consecutive indices; each pair is a graph edge.
    first_below = np.searchsorted(stops, starts + stride)
    edge_counts = np.searchsorted(starts, stops + stride, side="right") - first_below
    edge_offsets = edge_counts.cumsum() - edge_counts
    upper_runs = np.repeat(np.arange(len(starts)), edge_counts)
    lower_runs = np.arange(len(upper_runs)) + np.repeat(first_below - edge_offsets, edge_counts)
    roots = _find_roots(len(starts), upper_runs, lower_runs)
    return starts // stride, starts % stride, stops % stride, roots


def _find_roots(node_count: int, sources: Array, targets: Array) -> Array:
    """Return the lowest node that each node is connected to, by vectorized union-find.

    Edge i joins `sources[i]` and `targets[i]`.
    """
    roots = np.arange(node_count)
    while len(sources):
        np.minimum.at(roots, np.maximum(sources, targets), np.minimum(sources, targets))
        while not np.array_equal(compressed := roots[roots], roots):
            roots = compressed
        is_unmerged = roots[sources] != roots[targets]
        sources, targets = roots[sources[is_unmerged]], roots[targets[is_unmerged]]
    return roots
