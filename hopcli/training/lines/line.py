"""Represent a rendered line of text, before the camera simulation."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from PIL import Image

from hopcli.core.arrays import Array

# The geometry of a rendered line, in pixels.
CANVAS_HEIGHT = 128
DIGIT_HEIGHT = 48
DIGIT_TOP = 40
BASELINE = DIGIT_TOP + DIGIT_HEIGHT
MARGIN = 40  # before the first character and after the last


@dataclass
class Span:
    """A character, with its first and last columns at half its height.

    An empty `character` marks a region that the image must include but that has no label.
    """

    character: str
    left: float
    right: float


@dataclass
class Line:
    """An image of text, with the position of each character."""

    image: Image.Image  # white on black; CANVAS_HEIGHT tall until it is stacked or cropped
    spans: list[Span] = field(default_factory=list)
    top: float = DIGIT_TOP  # `top` and `bottom` bound the rows that a crop should include
    bottom: float = BASELINE

    @classmethod
    def create_blank(cls, width: float) -> Self:
        """Create an empty line with `width` pixels between its margins."""
        return cls(Image.new("L", (round(width) + 2 * MARGIN, CANVAS_HEIGHT)))

    @property
    def horizontal_extent(self) -> tuple[float, float]:
        """The left edge of the first span, and the rightmost edge of any span."""
        return self.spans[0].left, max(span.right for span in self.spans)

    def trim_right(self, right: float) -> None:
        """Crop the image so that it ends one margin after the column `right`."""
        self.image = self.image.crop((0, 0, round(right) + MARGIN, CANVAS_HEIGHT))


def to_image(pixels: Array) -> Image.Image:
    """Convert (H, W) `pixels` to a grayscale image, clipping them to the range from 0 to 255."""
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def to_array(image: Image.Image) -> Array:
    """Convert a grayscale `image` to an (H, W) float32 array, from 0 to 255."""
    return np.asarray(image, np.float32)
