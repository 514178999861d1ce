"""Render the result of `tsp` in the terminal."""

import numpy as np

from hopcli.cli.render import terminal
from hopcli.cli.render.terminal import (
    ACCENT,
    BOLD,
    SUCCESS,
    Block,
    format_percent,
    render_text,
    select_glyphs,
)
from hopcli.core.arrays import Array
from hopcli.core.text import format_count
lazy from hopcli.experiments.tours import Tour

MAX_MAP_WIDTH = 72
MAX_MAP_HEIGHT = 18
CITY_LABEL_WIDTH = 3
CHARACTER_ASPECT_RATIO = 2  # Height over width.
POINTS_PER_EDGE = 80
MIN_EXTENT = 1e-99  # Replaces an extent of 0, where all cities have the same x or the same y.


def show_tour(result: Tour) -> None:
    """Print a map of the tour in `result`, the cities in order, and the tour's length."""
    city_labels = [
        name if name == str(index) else f"{name} ({index})"
        for index, name in enumerate(result.names)
    ]
    route = select_glyphs(" → ", " > ").join(city_labels[city] for city in [*result.tour, 0])
    restarts = format_count(result.restarts, "restart")
    summary = render_text(result.describe_length(), f"{BOLD} {SUCCESS}")
    summary += render_text(f", the best of {restarts}; {format_percent(result.valid_share)} valid")
    terminal.print_blocks(
        _render_map(result.coordinates, result.tour), [render_text(route), summary]
    )


def _render_map(coordinates: Array, order: list[int]) -> Block:
    """Render the cities at the (n, 2) `coordinates` as their indices, and the tour `order`."""
    x_extent, y_extent = np.ptp(coordinates, axis=0)
    map_width = min(terminal.get_width(), MAX_MAP_WIDTH) - CITY_LABEL_WIDTH
    scale = min(
        map_width / CHARACTER_ASPECT_RATIO / (x_extent or MIN_EXTENT),
        MAX_MAP_HEIGHT / (y_extent or MIN_EXTENT),
    )
    positions = (coordinates - coordinates.min(axis=0)) * scale * [CHARACTER_ASPECT_RATIO, 1]
    max_x, max_y = np.rint(positions.max(axis=0)).astype(int)
    canvas = np.full((max_y + 1, max_x + CITY_LABEL_WIDTH), " ")
    for start, end in zip(order, np.roll(order, 1), strict=True):
        edge_points = np.linspace(positions[start], positions[end], POINTS_PER_EDGE)
        x, y = np.rint(edge_points).astype(int).T
        canvas[y, x] = select_glyphs("·", ".")
    for city, (x, y) in enumerate(np.rint(positions).astype(int)):
        label = str(city)
        canvas[y, x : x + len(label)] = list(label)
    return [
        [
            segment
            for character in row
            for segment in render_text(character, BOLD if character.isdigit() else ACCENT)
        ]
        for row in canvas[::-1].tolist()  # The y axis points up.
    ]
