"""The confidence of `hopcli.ocr` for faint points, hyphens and superscripts."""

import numpy as np
import pytest
from images import render_seven_segment, render_text
from ocr_helpers import run_ocr
from PIL import ImageDraw, ImageFont

from hopcli.recognition import layout_penalties
from hopcli.recognition.alphabet import ALPHABET, encode_text
from hopcli.recognition.decoding import decode_tokens, select_best_candidate
from hopcli.recognition.number_model import ColumnPredictions


def test_fading_decimal_point_lowers_the_confidence_before_it_disappears():
    records = []
    for gray_level in (0, *range(150, 256)):
        image = render_seven_segment("2574", background="white")
        ImageDraw.Draw(image).ellipse((136, 94, 145, 103), (gray_level,) * 3)
        records.append(run_ocr(image))
    texts = [record.text for record in records]
    assert (texts[0], texts[-1]) == ("25.74", "2574")
    transition_index = texts.index("2574")
    assert records[transition_index - 1].doubt == records[transition_index].doubt == "ambiguous"


def test_faint_point_is_preferred_to_a_slightly_more_probable_space():
    def make_view(point_probability):
        probabilities = np.eye(len(ALPHABET))[encode_text("1_._0")]
        probabilities[2, encode_text(". ")] = point_probability, 1 - point_probability
        return ColumnPredictions(None, probabilities.argmax(axis=1), probabilities)

    views = [make_view(0.6), make_view(0.2)]
    candidates = [decode_tokens(view.classes) for view in views]
    text_line = select_best_candidate(None, candidates, views, None)
    assert (text_line.numbers[0].text, text_line.confidence) == ("1.0", pytest.approx(0.4))


@pytest.mark.parametrize(
    ("text", "is_minus"), [("INV-2041", False), ("Coffee - 3.50", False), ("Total  -3.50", True)]
)
def test_dash_after_a_word_is_penalized_unless_closer_to_the_number(monkeypatch, text, is_minus):
    record = run_ocr(render_text(text))
    monkeypatch.setattr(layout_penalties, "MINUS_PROBABILITY", 1)
    unpenalized = run_ocr(render_text(text))
    assert (record.confidence == unpenalized.confidence) == is_minus
    assert is_minus or record.doubt


@pytest.mark.parametrize(("base", "superscript"), [("5", "2"), ("10", "3")])
def test_superscript_makes_a_number_ambiguous(monkeypatch, base, superscript):
    image = render_text(base, size=(160, 70), font_size=48)
    x = 15 + ImageFont.load_default(48).getlength(base)
    ImageDraw.Draw(image).text((x, 4), superscript, "black", ImageFont.load_default(36))
    assert run_ocr(image).doubt
    monkeypatch.setattr(layout_penalties, "SUPERSCRIPT_JOIN_PROBABILITY", 1)
    unpenalized = run_ocr(image)
    assert (unpenalized.text, unpenalized.doubt) == (base + superscript, None)
