"""Read one text line: recall its columns in several views, and keep the most probable text."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np
from PIL import Image

from hopcli.core.arrays import Array
from hopcli.recognition.alphabet import DIGITS, PUNCTUATION, encode_text
from hopcli.recognition.decoding import decode_tokens, select_best_candidate
from hopcli.recognition.number_model import ColumnPredictions, NumberModel
from hopcli.recognition.strips import COLUMN_STRIDE, STRIP_HEIGHT, standardize_strip
from hopcli.recognition.text_line import Region, TextLine


class ViewOptions(NamedTuple):
    """How to make one view of a text line."""

    channel_index: int  # 0 is the brightness; −1 is the tinted channel, if there is one
    width_scale: float
    inverted: bool = False  # ignored if `ink` fixes the polarity


# Each round runs only while the confidence is under EARLY_STOP_CONFIDENCE. After the first, a
# `width_scale` of 1 stretches the text line most of the way to TARGET_DIGIT_PITCH.
VIEW_ROUNDS = (
    (ViewOptions(-1, 1.0),),
    (ViewOptions(0, 0.85), ViewOptions(-1, 1.15)),
    (ViewOptions(-1, 1.0, inverted=True), ViewOptions(0, 1.3), ViewOptions(-1, 0.72)),
)
EARLY_STOP_CONFIDENCE = 0.92
INITIAL_WIDTH_SCALE = 0.85
TARGET_DIGIT_PITCH = 17  # strip pixels from one digit to the next
PITCH_CORRECTION_EXPONENT = 0.7  # 1 would stretch all the way to TARGET_DIGIT_PITCH
MIN_STRIP_COLUMNS = 3
MAX_STRIP_COLUMNS = 1024
MIN_CHANNEL_CONTRAST = 0.3  # as a fraction of the best channel's; a weaker channel is ignored

_DIGIT_CLASSES = encode_text(DIGITS)
_PUNCTUATION_CLASSES = encode_text(PUNCTUATION)


@dataclass(frozen=True, eq=False)
class TextLineReader:
    """Reads regions of one image as text lines."""

    model: NumberModel
    channels: Sequence[Image.Image]  # grayscale versions of the image, all of one size
    ink: str | None  # "dark", "light", or None to detect the polarity

    @property
    def full_region(self) -> Region:
        """The region that covers the whole image."""
        return 0, 0, *self.channels[0].size

    def read_region(self, region: Region) -> TextLine:
        """Read `region` as one text line, adding views until the confidence is high enough."""
        channels = self.select_high_contrast_channels(region)
        base_width_scale = INITIAL_WIDTH_SCALE
        views: list[ColumnPredictions] = []
        for view_round in VIEW_ROUNDS:
            strips = [
                self._make_view_strip(channels, region, options, base_width_scale)
                for options in view_round
            ]
            if not views:
                first_strip = strips[0]
            views = views + self.model.predict_columns(strips)
            candidates = [decode_tokens(view.classes) for view in views]
            text_line = select_best_candidate(region, candidates, views, first_strip)
            if text_line.confidence >= EARLY_STOP_CONFIDENCE:
                break
            if len(views) == 1 and (pitches := text_line.digit_pitches):
                median_pitch = sorted(pitches)[len(pitches) // 2] * first_strip.shape[1]
                base_width_scale *= (TARGET_DIGIT_PITCH / median_pitch) ** PITCH_CORRECTION_EXPONENT
        return text_line

    def decode_fixed_length(self, text_line: TextLine, digit_count: int) -> TextLine:
        """Decode `text_line` again as one number of `digit_count` digits.

        The digits lie at the highest peaks of the probability that a column is any digit.
        """
        candidates = []
        for view in text_line.views:
            padded = np.pad(view.probabilities[:, _DIGIT_CLASSES].sum(axis=1), 1)
            digit_probability = padded[1:-1]
            is_peak = (digit_probability > padded[:-2]) & (digit_probability >= padded[2:])
            peaks = np.flatnonzero(is_peak)
            if len(peaks) >= digit_count:
                columns = peaks[np.argsort(-digit_probability[peaks])[:digit_count]]
                classes = np.where(np.isin(view.classes, _PUNCTUATION_CLASSES), view.classes, 0)
                classes[columns] = self.model.recall_classes(view.probes[columns], DIGITS)
                candidates.append(decode_tokens(classes))
        return select_best_candidate(
            text_line.region, candidates or [[]], text_line.views, text_line.strip
        )

    def select_high_contrast_channels(self, region: Region) -> Sequence[Image.Image]:
        """Return the channels in which `region` has enough contrast to be read."""
        if len(self.channels) == 1:
            return self.channels
        strips = (_extract_strip(channel, region).astype(int) for channel in self.channels)
        contrasts = np.array([np.abs(np.diff(strip)).sum() for strip in strips])
        return list(compress(self.channels, contrasts >= MIN_CHANNEL_CONTRAST * contrasts.max()))

    def _make_view_strip(
        self,
        channels: Sequence[Image.Image],
        region: Region,
        options: ViewOptions,
        base_width_scale: float,
    ) -> Array:
        """Return the standardized strip of `region` for the view that `options` describes."""
        width_scale = options.width_scale * base_width_scale
        grayscale = _extract_strip(channels[options.channel_index], region, width_scale)
        strip = standardize_strip(grayscale, self.ink)
        return -strip if options.inverted and not self.ink else strip


def _extract_strip(channel: Image.Image, region: Region, width_scale: float = 1) -> Array:
    """Resize `region` of `channel` to a uint8 strip, at `width_scale` times its aspect ratio."""
    left, top, right, bottom = region
    column_count = round(
        width_scale * STRIP_HEIGHT * (right - left) / (bottom - top) / COLUMN_STRIDE
    )
    width = COLUMN_STRIDE * min(max(column_count, MIN_STRIP_COLUMNS), MAX_STRIP_COLUMNS)
    resized = channel.resize(
        (width, STRIP_HEIGHT), Image.Resampling.BICUBIC, region, reducing_gap=3
    )
    return np.asarray(resized)
