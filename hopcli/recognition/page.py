"""A picture made ready for reading, and its lines in the order that they are read."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from PIL import Image

from hopcli.core.arrays import Array
from hopcli.recognition.text_line import TextLine
from hopcli.recognition.text_line_reader import TextLineReader

FILL = 0.74  # of a line's area, in height, that its marks are given


@dataclass(frozen=True, eq=False)
class Page:
    reader: TextLineReader  # of the straightened picture
    readings: list[TextLine]
    # (3, 2): from (x, y, 1) there to the picture as it was.
    back: Array = field(default_factory=lambda: np.eye(3, 2))

    def straightened(self, mask: Array, slope: float) -> tuple[Page, Array]:
        """Turned until lines of this slope are level, and the mask of its marks with it."""
        angle, shades = math.degrees(math.atan(slope)), []
        for shade in self.reader.channels:
            paper = int(np.median(np.asarray(shade)[::4, ::4]))
            shades.append(shade.rotate(angle, Image.Resampling.BICUBIC, True, fillcolor=paper))
        turn = np.array([[1, slope], [-slope, 1]]) / math.hypot(1, slope)
        shift = (np.array(mask.shape[::-1]) - np.array(shades[0].size) @ turn) / 2
        mask = np.asarray(Image.fromarray(mask).rotate(angle, expand=True))
        return Page(replace(self.reader, channels=shades), [], np.vstack([turn, shift])), mask

    def unruled(self, ruled: Array) -> Page:
        """Without the upright rules of a table, which would read as 1s.

        Their edges take the shade on their left, so a digit's thick stroke stays.
        """
        if not ruled.any():
            return self
        left = np.maximum.accumulate(np.arange(ruled.shape[1], dtype=np.int32) * ~ruled, axis=1)
        greys = (np.take_along_axis(np.asarray(shade), left, 1) for shade in self.reader.channels)
        return replace(self, reader=replace(self.reader, channels=[*map(Image.fromarray, greys)]))

    def rows(self) -> list[list[TextLine]]:
        """The readings that have numbers: side by side, then downwards."""
        rows: list[list[TextLine]] = []
        for each in sorted((r for r in self.readings if r.numbers), key=_height, reverse=True):
            if row := next((row for row in rows if _is_level(each, row[0])), None):
                row.append(each)
            else:
                rows.append([each])
        rows.sort(key=lambda row: _middle(row[0]))
        # The height counts for a little, so that small lines beside a large one go downwards.
        return [
            sorted(row, key=lambda each: each.x_positions[0] + each.region[1] / 2) for row in rows
        ]


def _is_level(reading: TextLine, taller: TextLine) -> bool:
    """Whether it stands beside the other, and not over or under its characters."""
    across = (reading.region[0] + reading.region[2]) / 2
    near = abs(_middle(reading) - _middle(taller)) < FILL * _height(taller) / 2
    return near and not taller.x_positions[0] < across < taller.x_positions[-1]


def _height(reading: TextLine) -> float:
    return reading.region[3] - reading.region[1]


def _middle(reading: TextLine) -> float:
    return (reading.region[1] + reading.region[3]) / 2
