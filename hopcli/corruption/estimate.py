"""The result of the input stage."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hopcli.core.arrays import FULL_SCALE, Array

CORRUPTION_NAMES = ("none", "noise", "erase", "occlude", "fill", "mask", "deform")
NONE, NOISE, ERASE, OCCLUDE, FILL, MASK, DEFORM = range(len(CORRUPTION_NAMES))
# How a deformed probe differs from its pattern: three ratios and two angles in degrees.
DEFORMATION_KEYS = ("width", "height", "stroke", "rotation", "slant")
MAX_LABELS = 32  # whose posteriors are kept for each probe


@dataclass(frozen=True, eq=False)
class CorruptionEstimate:
    """The estimated corruption of B probes, and the states that the network starts from."""

    start_levels: Array  # (B, N) int8: the preprocessed probes, from −FULL_SCALE to FULL_SCALE
    shifts: Array  # (B, 2): the (down, right) shift that the input stage applied
    deformations: Array  # (B, 5): the values of DEFORMATION_KEYS; NaN unless it was registered
    corruption_indices: Array  # (B,): indices into CORRUPTION_NAMES
    log_evidence: Array  # (B,): log P(probe) over all patterns and corruptions; NaN if not scored
    top_classes: Array  # (B, L): the most likely classes
    top_posteriors: Array  # (B, L): the posteriors of those classes

    @classmethod
    def from_probes(cls, probes: Array, class_count: int) -> Self:
        """Return an estimate in which the (B, N) `probes` are unchanged and not scored."""
        probe_count = len(probes)
        top_shape = probe_count, min(class_count, MAX_LABELS)
        return cls(
            probes * np.int8(FULL_SCALE),
            np.zeros((probe_count, 2), np.int8),
            np.full((probe_count, len(DEFORMATION_KEYS)), np.nan, np.float32),
            np.full(probe_count, NONE, np.int8),
            np.full(probe_count, np.nan),
            np.zeros(top_shape, np.int32),
            np.zeros(top_shape, np.float32),
        )

    def get_posteriors(self, classes: Array) -> Array:
        """Return the (B,) posteriors of the (B,) `classes`, or 0 for one outside `top_classes`."""
        is_match = self.top_classes == classes[:, None]
        return (self.top_posteriors * is_match).sum(axis=1, dtype=float)

    def set_posteriors(self, rows: Array, posteriors: Array) -> None:
        """Keep the MAX_LABELS largest of the (len(rows), classes) `posteriors` for `rows`."""
        classes = np.arange(posteriors.shape[1])
        if len(classes) > MAX_LABELS:
            classes = posteriors.argpartition(-MAX_LABELS)[:, -MAX_LABELS:]
            posteriors = np.take_along_axis(posteriors, classes, axis=1)
        self.top_classes[rows] = classes
        self.top_posteriors[rows] = posteriors
