"""Generate handwritten digits by randomly deforming the common stroke styles."""

import numpy as np
from PIL import Image, ImageDraw

from hopcli.core.arrays import Array
from hopcli.training.stroke_styles import DIGIT_STYLES

RENDER_HEIGHT = 96  # in pixels; the image is then downscaled by 2 for antialiasing
WIDTH_RANGE = (0.45, 1.0)  # as a fraction of the height
STROKE_WIDTH_RANGE = (0.03, 0.26)  # as a fraction of the height
ROTATION_STD = 0.14  # in radians
POINTS_PER_SPLINE_SEGMENT = 6

# Distances on the grid of control points.
GRID_SIZE = 9
JITTER_STD = 0.33  # of the independent displacement of each point
WARP_STD = 0.55  # of the displacement of whole regions
WARP_RADIUS = 3.5
WARP_ANCHOR_COUNT = 6


def render_handwritten_digit(digit: int, rng: np.random.Generator) -> Image.Image:
    """Render a new handwritten sample of `digit`, in white on black."""
    styles = DIGIT_STYLES[digit]
    curves = generate_curves(styles[rng.integers(len(styles))], rng)
    size = np.array([rng.uniform(*WIDTH_RANGE), 1]) * RENDER_HEIGHT
    angle = rng.normal(0, ROTATION_STD)
    rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    stroke_width = RENDER_HEIGHT * rng.uniform(*STROKE_WIDTH_RANGE)
    radius = stroke_width / 2
    canvas = Image.new("L", (2 * RENDER_HEIGHT, 2 * RENDER_HEIGHT))
    draw = ImageDraw.Draw(canvas)
    for curve in curves:
        points = RENDER_HEIGHT + (curve * size) @ rotation
        draw.line(points.ravel().tolist(), 255, round(stroke_width))
        for x, y in points.tolist():
            draw.ellipse((x - radius, y - radius, x + radius, y + radius), 255)
    return canvas.crop(canvas.getbbox()).reduce(2)


def generate_curves(style: str, rng: np.random.Generator, deformation: float = 1) -> list[Array]:
    """Return the (M, 2) points of each smooth curve of a randomly deformed `style`.

    A point is (x, y), relative to the center of a unit square. `deformation` scales the random
    displacements.
    """
    point_names = sorted(set(style.replace("!", "").replace(",", "").split()))
    positions = _deform_control_points(point_names, rng, deformation)
    return [
        _interpolate_spline(np.array([positions[name] for name in curve]))
        for curve in _split_style(style)
    ]


def _split_style(style: str) -> list[list[str]]:
    """Split `style` at pen lifts and sharp turns, and return the point names of each curve."""
    curves: list[list[str]] = []
    for stroke in style.split(","):
        curves.append([])
        for token in stroke.split():
            point_name = token.removesuffix("!")
            curves[-1].append(point_name)
            if token.endswith("!"):
                curves.append([point_name])
    return curves


def _deform_control_points(
    point_names: list[str], rng: np.random.Generator, deformation: float
) -> dict[str, Array]:
    """Map each of `point_names` to a displaced position. Nearby points move together."""
    points = np.array([[int(name[0]), int(name[1])] for name in point_names]) - GRID_SIZE / 2
    anchors = rng.uniform(-5, 5, (WARP_ANCHOR_COUNT, 2))
    squared_distances = ((points[:, None] - anchors) ** 2).sum(axis=2)
    anchor_weights = np.exp(-0.5 * squared_distances / WARP_RADIUS**2)
    warp = anchor_weights @ rng.normal(0, WARP_STD, anchors.shape)
    jitter = rng.normal(0, JITTER_STD, points.shape)
    positions = (points + deformation * (warp + jitter)) / GRID_SIZE
    return dict(zip(point_names, positions, strict=True))


def _interpolate_spline(points: Array) -> Array:
    """Return (M, 2) points on the Catmull-Rom spline through the (K, 2) control `points`."""
    tangents = np.gradient(points, axis=0)
    t = np.linspace(0, 1, POINTS_PER_SPLINE_SEGMENT)[:, None, None]
    start_terms = (1 - t) ** 2 * ((1 + 2 * t) * points[:-1] + t * tangents[:-1])
    end_terms = t**2 * ((3 - 2 * t) * points[1:] - (1 - t) * tangents[1:])
    return (start_terms + end_terms).swapaxes(0, 1).reshape(-1, 2)
