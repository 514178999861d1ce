"""Draw the small units, legends and indicators around a display's digits. They have no labels."""

from pathlib import Path

from PIL import ImageDraw

from hopcli.training.lines.line import BASELINE, DIGIT_TOP, MARGIN, Line, Span
from hopcli.training.lines.rng import LineRng
from hopcli.training.lines.texts import UNAMBIGUOUS_LETTERS, UNITS, generate_word
from hopcli.training.lines.typefaces import choose_font, render_glyph

INDICATOR_HEIGHT = 13  # in pixels


def add_captions(line: Line, text_end: float, rng: LineRng) -> float:
    """Add captions around the digits of `line`, which end at `text_end`. Return the new end."""
    indicator_font = choose_font("proportional", rng)
    if rng.sample_bool(0.2):
        _draw_indicators(line, indicator_font, rng)
    line_end = text_end
    for _ in range(rng.choice((1, 1, 2, 3))):
        height = rng.choice((10, 13, 16, 20, 24))
        beside = text_end + rng.uniform(-4, 8), rng.uniform(DIGIT_TOP + height - 4, BASELINE + 4)
        below = rng.uniform(0, text_end), BASELINE + height + rng.uniform(3, 9)
        above = rng.uniform(0, text_end), DIGIT_TOP - rng.uniform(3, 9)
        left, baseline = rng.choice((beside, below, above))
        caption = rng.choice(("kWh", "kW", rng.choice(UNITS), generate_word(rng)[:4]))
        caption_end = draw_caption(line, caption, height, left, baseline, rng)
        if left > text_end - 5:
            line_end = max(line_end, caption_end)
        elif rng.sample_bool(0.6):  # Include part of the caption in the crop.
            line.top = min(line.top, baseline - height / 2)
            line.bottom = max(line.bottom, baseline - 2)
    if line_end > text_end and rng.sample_bool(0.7):
        line.spans.append(Span("", line_end - 1, rng.uniform(text_end, line_end)))
    return line_end


def draw_caption(
    line: Line, text: str, height: int, left: float, baseline: float, rng: LineRng
) -> float:
    """Draw `text` on `line` in a random font, `height` pixels tall, and return its end column."""
    font_path = choose_font("proportional", rng)
    cursor = left
    for character in text:
        glyph = render_glyph(font_path, character, height, antialias=True)
        position = round(cursor) + glyph.left, round(baseline) + glyph.top
        line.image.paste(255, position, glyph.image)
        cursor += glyph.advance
    return cursor


def _draw_indicators(line: Line, font_path: Path, rng: LineRng) -> None:
    """Draw a column of single characters, some in inverse video, in the left margin of `line`."""
    draw = ImageDraw.Draw(line.image)
    left = MARGIN - rng.uniform(26, 36)
    for baseline in range(DIGIT_TOP + rng.randint(6, 16), BASELINE + 12, rng.randint(18, 26)):
        is_inverted = rng.sample_bool(0.5)
        if is_inverted:
            draw.rectangle((left - 2, baseline - 15, left + 17, baseline + 2), 255)
        character = rng.choice(UNAMBIGUOUS_LETTERS + "123")
        glyph = render_glyph(font_path, character, INDICATOR_HEIGHT, antialias=True)
        position = round(left), baseline - INDICATOR_HEIGHT
        line.image.paste(0 if is_inverted else 255, position, glyph.image)
    line.spans.insert(0, Span("", rng.uniform(0, 15), MARGIN))
