"""Provide the paths and pattern generators that several test modules share."""

from pathlib import Path

import numpy as np
from PIL import Image

import hopcli
from hopcli.training.handwriting import render_handwritten_digit

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests" / "fixtures"


def make_random_states(seed, *shape):
    """Return an int8 array of `shape` whose values are −1 or 1 with equal probability."""
    return np.random.default_rng(seed).choice(np.array([-1, 1], np.int8), shape)


def format_grid(bitmap, separator=" ", foreground="1", background="-1"):
    """Format `bitmap` as text, with one line for each row."""
    rows = (
        separator.join(foreground if pixel > 0 else background for pixel in row) for row in bitmap
    )
    return "".join(f"{row}\n" for row in rows)


def generate_handwritten_digits(seed):
    """Return (10, 10, 10) generated digits, bold enough to share many foreground pixels."""
    rng = np.random.default_rng(seed)
    images = [
        render_handwritten_digit(digit, rng).resize((10, 10), Image.Resampling.BOX)
        for digit in range(10)
    ]
    return np.where(np.array(images) > 70, 1, -1)


def load_digit_set(name):
    """Return the bitmaps of the built-in set `name`, or generated handwriting for "drawn"."""
    if name == "drawn":
        return generate_handwritten_digits(0)
    return hopcli.read(f"builtin:{name}").bitmaps
