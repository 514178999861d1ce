"""Where the marks on a page are, and how they fall into lines. It all rests on their edges."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hopcli.core.arrays import Array
from hopcli.imaging.components import Components
from hopcli.imaging.morphology import dilate_image, erode_image, extract_ruled_lines

FAINT, CLEAR = 0.25, 28  # an edge has this share of the strongest step, or this many grey levels
ABOVE_NOISE = 5  # and is this many times the usual step
SPECK = 6  # pixels, with the edges round it
RULE = 0.4  # of the page's side: a straight edge that is longer belongs to no character...
LEAST_RULE = 120  # ...if it has this many pixels
LINE_GAP = 0.28  # of a block's height: more than parts the halves of a seven-segment digit
WORD_GAP = 2.0  # of a line's height
SMALL = 0.45  # of a line's height
OUTSIZE = 2.5
MOST_SKEW = 0.27  # rows for each column: 15°
SKEW_GAIN = 1.12


def marks(greys: Array) -> Array:
    """(H, W): the edges in a picture, whichever shade is ink."""
    steps = dilate_image(greys, 1) - erode_image(greys, 1)
    counts = np.bincount(steps.ravel(), minlength=256).cumsum()
    usual, peak = np.searchsorted(counts, [0.3 * steps.size, steps.size - 12])
    return steps > max(min(FAINT * peak, CLEAR), min(ABOVE_NOISE * usual, 0.6 * peak), 4)


def skew(mask: Array) -> float:
    """The slope at which the marks gather best into rows; 0 unless that is clearly better."""
    rows, columns = np.nonzero(mask)
    if not len(rows) or np.ptp(columns) < LEAST_RULE:
        return 0
    rows, columns = rows[:: len(rows) // 8000 + 1], columns[:: len(rows) // 8000 + 1]
    slopes = np.linspace(-MOST_SKEW, MOST_SKEW, 91)
    profiles = (
        np.bincount((rows - slope * columns + mask.shape[1]).astype(int) // 2) for slope in slopes
    )
    sharpness = np.array([profile @ profile for profile in profiles])
    return float(slopes[sharpness.argmax()]) * bool(sharpness.max() > SKEW_GAIN * sharpness[45])


def rules(mask: Array, axis: int) -> Array:
    """The marks that are long straight lines down (0) or across (1)."""
    reach = int(max(RULE * mask.shape[axis], LEAST_RULE) / 2)
    if mask.shape[axis] <= 2 * reach:
        return np.zeros_like(mask)
    return dilate_image(extract_ruled_lines(np.pad(mask, 1), reach, axis), 1)[1:-1, 1:-1]


def lettering(mask: Array, upright_rules: Array) -> Array:
    """The marks without ruled lines and specks."""
    if len(mask) < 8 * SPECK and mask.shape[1] < 2 * LEAST_RULE:  # those may be parts of a digit
        return mask
    parts = Components.from_mask(mask & ~(upright_rules | rules(mask, 1)))
    return parts.to_mask(parts.sizes >= SPECK)


@dataclass(frozen=True, eq=False)
class Block:
    """Marks, with no empty row or column round them."""

    mask: Array
    left: int = 0
    top: int = 0

    @classmethod
    def around(cls, mask: Array, left: int = 0, top: int = 0) -> list[Block]:
        """One, or none if there are no marks."""
        rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
        if not len(rows):
            return []
        part = mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        return [cls(part, left + int(columns[0]), top + int(rows[0]))]

    @property
    def height(self) -> int:
        return len(self.mask)

    @property
    def width(self) -> int:
        return self.mask.shape[1]

    def apart(self) -> list[Block]:
        """Its pieces, where they are so far apart that they cannot be one line."""
        pieces = self._cut(0, LINE_GAP * self.height) or self._cut(1, WORD_GAP * self.height)
        return [each for piece in pieces for each in piece.apart()] or [self]

    def stacked(self) -> list[Block]:
        """Its bands of rows, if the two tallest could be lines of one text."""
        bands = self._cut(0, 1)
        second, first = sorted([0, 0, *(band.height for band in bands)])[-2:]
        return bands if 2 * second > first else []

    def captions(self) -> list[Block]:
        """Its bands of rows that are far lower than the tallest."""
        bands = self._cut(0, 1)
        return [band for band in bands if band.height < SMALL * max(each.height for each in bands)]

    def small_print(self) -> list[Block]:
        """The pieces along it whose marks are all far lower than it is."""
        return [
            piece
            for piece in self._cut(1, SMALL / 3 * self.height)
            if all(band.height < SMALL * self.height for band in piece._cut(0, 1) or [piece])
        ]

    def peeled(self) -> list[Block]:
        """Without the marks that are far larger than most: a frame, or the edge of the paper."""
        parts = Components.from_mask(self.mask)
        large = parts.sizes > OUTSIZE * np.median(parts.sizes)
        return Block.around(parts.to_mask(~large), self.left, self.top) if large.any() else []

    def divided(self) -> list[Block]:
        """Its likeliest pieces, given that it is not one line."""
        quarter = self.height // 4
        thinnest = quarter + int(self.mask[quarter : self.height - quarter].sum(axis=1).argmin())
        return (
            self._cut(0, 0.6 * self._widest_gap(0))
            or self._cut(1, max(self._widest_gap(1), self.height / 2))
            or self.peeled()
            or self._pieces(0, [thinnest])
        )

    def _gaps(self, axis: int) -> tuple[Array, Array]:
        """Where each run of empty rows (0) or columns (1) ends, and its length."""
        marked = np.flatnonzero(self.mask.any(axis=1 - axis))
        return marked[1:], np.diff(marked) - 1

    def _widest_gap(self, axis: int) -> int:
        return int(self._gaps(axis)[1].max(initial=0))

    def _cut(self, axis: int, least: float) -> list[Block]:
        ends, lengths = self._gaps(axis)
        cuts = ends[lengths >= max(least, 1)].tolist()
        return self._pieces(axis, cuts) if cuts else []

    def _pieces(self, axis: int, cuts: list[int]) -> list[Block]:
        pieces = []
        for start, stop in pairwise([0, *cuts, self.mask.shape[axis]]):
            part = self.mask[:, start:stop] if axis else self.mask[start:stop]
            pieces += Block.around(part, self.left + start * axis, self.top + start * (1 - axis))
        return pieces
