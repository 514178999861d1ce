"""Create and save figures, and define the style that all charts share."""

import io
from collections.abc import Iterator
from itertools import cycle
from typing import Any

lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from hopcli.core.errors import HopcliError, import_extra
from hopcli.core.text import escape_control_characters

# The Okabe-Ito palette.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#777777")
MARKERS = "osD^vP<X>"
MAX_LABEL_LENGTH = 40


def create_figure() -> Figure:
    """Return an empty figure that has no window, because pyplot does not manage it."""
    return import_extra("matplotlib.figure", "plot").Figure()


def create_panels(
    ax: Any, width: float, row_height: float, column_count: int = 1, panel_count: int = 0
) -> list[Axes]:
    """Return the axes to draw on: `[ax]`, unchanged, if `ax` is an Axes.

    Otherwise add `panel_count` panels (by default one row) in `column_count` columns to the figure
    `ax`, or to a new pyplot figure if `ax` is None. `width` and `row_height` are in inches.
    """
    if hasattr(ax, "plot"):
        return [ax]
    if ax is not None and not hasattr(ax, "set_layout_engine"):
        raise HopcliError("`ax` is not a matplotlib Axes; pass one, as in ax=axes[0]")
    figure = import_extra("matplotlib.pyplot", "plot").figure() if ax is None else ax
    panel_count = panel_count or column_count
    row_count = -(-panel_count // column_count)
    figure.set_size_inches(width, row_height * row_count)
    figure.set_layout_engine("constrained")
    panels = [
        figure.add_subplot(row_count, column_count, index + 1) for index in range(panel_count)
    ]
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    return panels


def iter_line_styles() -> Iterator[dict[str, Any]]:
    """Yield the color and marker arguments of `Axes.plot` for successive curves, indefinitely."""
    for color, marker in zip(cycle(COLORS), cycle(MARKERS)):
        yield {"color": color, "marker": marker, "markersize": 4}


def add_legend(axes: Axes, outside: bool = False) -> None:
    """Add a legend to `axes`, or to the right of them if `outside` is true."""
    location: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if outside else {}
    axes.legend(frameon=False, fontsize="small", **location)


def set_panel_title(axes: Axes, title: str) -> None:
    """Set the left-aligned `title` of `axes`."""
    axes.set_title(title, loc="left", size="medium")


def escape_label(text: str) -> str:
    """Return the end of `text` as a label that Matplotlib displays literally.

    Matplotlib typesets $...$ as math, and omits from the legend a label that starts with _.
    """
    return " " + escape_control_characters(text)[-MAX_LABEL_LENGTH:].replace("$", r"\$")


def render_figure(figure: Figure, suffix: str, title: str) -> bytes:
    """Encode `figure` in the format of the file `suffix`, with `title` in its metadata."""
    stream = io.BytesIO()
    figure.savefig(stream, format=suffix[1:], dpi=200, metadata={"Title": title})
    return stream.getvalue()
