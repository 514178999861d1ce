"""Render a model in the terminal: its summary, and the report of `store`."""

from collections.abc import Iterator
from pathlib import Path

from hopcli.api.model import Model
from hopcli.cli.render import bitmaps, terminal
from hopcli.cli.render.terminal import BOLD, DIM, FAILURE, SUCCESS, Block, Line, render_text
from hopcli.core.arrays import format_shape
from hopcli.core.text import format_count
from hopcli.engine.rules.registry import EXPLICIT_WEIGHTS_RULE
from hopcli.formats.sources import IMAGE_SUFFIXES
lazy from hopcli.experiments.inspection import TRIAL_NOISE, measure_dense_advantage

PREVIEW_PATTERN_COUNT = 10  # This many patterns are drawn if a gallery cannot show all of them.
MIN_DENSE_ADVANTAGE = 0.045  # in the recall rate, for a hint
MAX_PIXEL_GRID_SIDE = 32  # A larger image is probably a drawing rather than a grid of pixels.


def show_stored_model(model: Model, is_auto_rule: bool, saved_path: Path | None) -> None:
    """Print the patterns, targets and summary of `model`, and its `saved_path` if it has one.

    `is_auto_rule` is true if `auto` chose the storage rule.
    """
    pattern_count = len(model.patterns)
    fits_gallery = pattern_count <= bitmaps.MAX_GALLERY_PATTERNS
    shown_count = pattern_count if fits_gallery else PREVIEW_PATTERN_COUNT
    blocks = []
    if pattern_count:
        captions = [render_stability(is_stable) for is_stable in model.stable[:shown_count]]
        blocks.append(bitmaps.render_gallery(model.patterns, captions, shown_count))
    if model.is_bidirectional:
        target_gallery = bitmaps.render_gallery(model.targets, max_count=shown_count)
        blocks.append([render_text("paired with", DIM), *target_gallery])

    summary = render_model_summary(model, is_auto_rule)
    summary += [render_text(hint, DIM) for hint in _iter_hints(model)]
    if saved_path:
        summary.append(render_text(f"saved to {saved_path}"))
    else:
        summary.append(render_text("not saved; add -o MODEL.npz", DIM))
    terminal.print_blocks(*blocks, summary)


def render_model_summary(model: Model, is_auto_rule: bool = False) -> Block:
    """Render the rule, shape and default dynamics of `model`, and its count of stable patterns."""
    rule = format_rule_name(model.rule)
    if is_auto_rule:
        rule += " (chosen by auto)"
    if model.beta:
        rule += f", beta {model.beta:g}"
    shape = format_shape(model.shape)
    if model.fitted:
        shape += ", inputs are fitted"
    lines = [render_text(f"{rule}, {shape}, {model.update} update, ties {model.ties}")]
    if pattern_count := len(model.patterns):
        stable_count = int(model.stable.sum())
        color = SUCCESS if stable_count == pattern_count else FAILURE
        text = f"{stable_count:,} of {format_count(pattern_count, 'pattern')} stable"
        lines.append(render_text(text, f"{BOLD} {color}"))
    return lines


def format_rule_name(rule: str) -> str:
    """Return the display name of the storage `rule`."""
    return "explicit weights" if rule == EXPLICIT_WEIGHTS_RULE.name else f"{rule} rule"


def render_stability(is_stable: bool) -> Line:
    """Return the word "stable" or "unstable" in its color."""
    return render_text("stable", SUCCESS) if is_stable else render_text("unstable", FAILURE)


def _iter_hints(model: Model) -> Iterator[str]:
    """Yield usage hints for the rule of `model`, and for its first pattern's label and source."""
    if not len(model.patterns):
        return
    if (advantage := measure_dense_advantage(model)) > MIN_DENSE_ADVANTAGE:
        yield (
            f"--rule dense recalls {100 * advantage:.0f} points more at {TRIAL_NOISE:.0%} noise, "
            "but has no weights"
        )
    label = model.patterns.labels[0]
    source = model.patterns.sources[0]
    has_generated_label = label.endswith("-1") and source.endswith("#1")
    if has_generated_label:
        yield "to label a pattern in a text file, put a line such as '# label: 7' above it"
    is_image = source.lower().endswith(tuple(IMAGE_SUFFIXES))
    if is_image and max(model.shape) > MAX_PIXEL_GRID_SIDE and not model.fitted:
        yield "for drawings that vary in position or size, add --fit 20x20"
