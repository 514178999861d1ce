"""Render HTML for Jupyter. This module escapes all the text that it receives."""

import base64
import html
import io
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
lazy from PIL import Image

from hopcli.core.arrays import Array
from hopcli.core.text import escape_control_characters

MAX_TILES = 30
MAX_ROWS = 60
TILE_HEIGHT = 70  # in screen pixels, unless the bitmap has more rows
MAX_TILE_WIDTH = 4 * TILE_HEIGHT
MAX_MAGNIFICATION = 14


class Html(str):
    """HTML markup, which is not escaped again."""


def render_text(value: object) -> Html:
    """Return `value` as escaped HTML. None is empty, and a float has four significant digits."""
    if isinstance(value, Html):
        return value
    if isinstance(value, float):
        value = f"{value:.4g}"
    lines = ("" if value is None else str(value)).split("\n")
    escaped = "<br>".join(html.escape(escape_control_characters(line)) for line in lines)
    return Html(escaped.replace("$", "<span>$</span>"))  # Jupyter would typeset $...$ as math


def render_bitmap(states: Array) -> Html:
    """Return an image of the (rows, columns) `states`, from −1 (background) to 1 (foreground)."""
    grayscale = np.rint((1 - np.nan_to_num(states).clip(-1, 1)) * 127.5).astype(np.uint8)
    stream = io.BytesIO()
    Image.fromarray(grayscale).save(stream, "PNG")
    source = f"data:image/png;base64,{base64.b64encode(stream.getvalue()).decode()}"

    rows, columns = states.shape
    magnification = min(max(TILE_HEIGHT // rows, 1), MAX_MAGNIFICATION)
    width = min(columns * magnification, MAX_TILE_WIDTH)
    style = "image-rendering:pixelated;border:1px solid #bbb;margin:0"
    return Html(f'<img alt="bitmap" width="{width}" style="{style}" src="{source}">')


def render_gallery(tiles: Iterable[tuple[object, Array]], total_count: int) -> Html:
    """Render the first (caption, bitmap) `tiles`, and state how many of `total_count` remain."""
    style = "display:inline-block;margin:4px 10px 4px 0;text-align:center;vertical-align:top"
    body = "".join(
        f'<div style="{style}">{render_bitmap(bitmap)}<br>{render_text(caption)}</div>'
        for caption, bitmap in islice(tiles, MAX_TILES)
    )
    return Html(f"<div>{body}</div>{_render_omitted_count(total_count - MAX_TILES)}")


def render_table(
    rows: Iterable[Mapping[str, Any]],
    total_count: int,
    columns: Sequence[str] = (),
    max_rows: int = MAX_ROWS,
) -> Html:
    """Render the first `max_rows` of `rows`, and state how many of `total_count` remain.

    `columns` defaults to the keys whose values are scalars.
    """
    visible_rows = list(islice(rows, max_rows))
    if not visible_rows:
        return Html()
    columns = columns or [
        key for key, value in visible_rows[0].items() if not isinstance(value, dict | list)
    ]
    header = "".join(f"<th>{render_text(name)}</th>" for name in columns)
    body = "".join(
        "<tr>" + "".join(f"<td>{render_text(row[key])}</td>" for key in columns) + "</tr>"
        for row in visible_rows
    )
    table = f"<table><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>"
    return Html(table + _render_omitted_count(total_count - max_rows))


def render_titled(subject: object, *sections: Html) -> str:
    """Render `sections` under a title: the repr of `subject` without its angle brackets."""
    return f"<div><b>{render_text(repr(subject)[1:-1])}</b>{''.join(sections)}</div>"


def _render_omitted_count(count: int) -> str:
    return f"<div>and {count:,} more</div>" if count > 0 else ""
