"""`builtin:reader`: a dense memory of digits behind a learned feature map.

Each stored pattern holds features and a bitmap. A probe's view sets the feature neurons, the bitmap
neurons start unknown, and the dynamics complete the pattern. The feature map does most of the work.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hopcli.core.arrays import FULL_SCALE, Array, flatten_bitmaps, map_chunks, to_bipolar
from hopcli.core.errors import HopcliError
from hopcli.core.patterns import Patterns
from hopcli.core.records import NO_ANSWER
from hopcli.engine.networks.base import ArrayReader
from hopcli.engine.networks.dense import DenseNetwork
from hopcli.recognition.class_memory import PATTERNS_PER_CLASS, compute_class_probabilities
from hopcli.recognition.digit_views import NO_DIGIT, VIEW_SHAPE, compute_input_channels
from hopcli.recognition.layers import Layer, QuantizedLayers, apply_layer

VERSION = 1  # of the views and the layers, which saved models depend on
FEATURE_COUNT = 128
BITMAP_SHAPE = (10, 10)
CLASS_LABELS = (*"0123456789", NO_ANSWER)
LAYERS = (
    Layer(2, 40, kernel=(6, 6), padding=(2, 2), stride=(2, 2)),
    Layer(40, 40, kernel=(3, 3), padding=(1, 1), residual=True),
    Layer(40, 80, kernel=(3, 3), padding=(1, 1), stride=(2, 2)),
    Layer(80, 80, kernel=(3, 3), padding=(1, 1), residual=True),
    Layer(80, 80, kernel=(3, 3), padding=(1, 1), residual=True),
    Layer(80, 192, kernel=(5, 5), padding=(0, 0)),
    Layer(192, FEATURE_COUNT, kernel=(1, 1), padding=(0, 0)),
)
VIEWS_PER_BATCH = 16  # their patches stay in the CPU cache
# Added to each class's logit, but unknown to the dynamics. So the network reaches "no digit" only
# where that is e times as probable as the best digit; short of that, the label is doubted.
LOGIT_OFFSETS = np.float32(np.arange(len(CLASS_LABELS)) == NO_DIGIT)
# Under heavy noise, the softmax is overconfident on fonts that the generator does not draw.
TEMPERATURE = 1.14
# For the same reason, the font detector overrates the built-in font. This corrects its log odds.
FONT_LOGIT_OFFSET = -1.0
COPY_LOG_RATIO_LIMITS = (-20, 10)  # beyond these, the font detector's extra input is constant


@dataclass(frozen=True, eq=False)
class DigitNetwork(DenseNetwork):
    """A dense memory whose `patterns` are FEATURE_COUNT features followed by a bitmap."""

    layers: QuantizedLayers
    font_weights: Array  # of the font detector: for the features, the copy log ratio, and a bias
    kind = "reader"

    @classmethod
    def from_parameters(
        cls, layers: QuantizedLayers, feature_patterns: Array, digits: Array, font_weights: Array
    ) -> Self:
        """Pair each class's `feature_patterns` with its bitmap in `digits`, or with a blank."""
        bitmaps = np.vstack([flatten_bitmaps(digits), np.full(digits[0].size, -1)])
        states = to_bipolar(
            np.hstack([feature_patterns, bitmaps.repeat(PATTERNS_PER_CLASS, axis=0)])
        )
        labels = [label for label in CLASS_LABELS for _ in range(PATTERNS_PER_CLASS)]
        return cls(Patterns(states[:, None], labels), layers, font_weights)

    @classmethod
    def from_archive(
        cls, header: Mapping[str, Any], read_array: ArrayReader, *layers: Patterns
    ) -> Self:
        """Load the network from a model file's `header`, arrays and single layer of patterns."""
        (patterns,) = layers
        expected_shape = (
            PATTERNS_PER_CLASS * len(CLASS_LABELS),
            FEATURE_COUNT + np.prod(BITMAP_SHAPE),
        )
        if header["features"] != VERSION or patterns.states.shape != expected_shape:
            raise HopcliError("its patterns do not match its features")
        font_weights = read_array("font_weights", (FEATURE_COUNT + 2,))
        return cls(patterns, QuantizedLayers.from_archive(read_array, LAYERS), font_weights)

    def to_archive(self) -> tuple[dict[str, Any], dict[str, Array]]:
        header = {"kind": self.kind, "features": VERSION}
        return header, self.layers.to_arrays() | {"font_weights": self.font_weights}

    @property
    def supported_updates(self) -> tuple[str, ...]:
        return ("sync",)

    @property
    def probe_slice(self) -> slice:
        return slice(FEATURE_COUNT)

    @property
    def output_slice(self) -> slice:
        return slice(FEATURE_COUNT, None)

    def embed_probes(self, probes: Array, full_scale: int = 1) -> Array:
        """Return states with the (B, FEATURE_COUNT) features `probes`, and an unknown bitmap."""
        return np.pad(probes, ((0, 0), (0, self.size - FEATURE_COUNT)))

    def extract_features(self, views: Array) -> Array:
        """Return the (B, FEATURE_COUNT) int8 features of the (B, *VIEW_SHAPE) `views`.

        They run from −FULL_SCALE to FULL_SCALE.
        """

        def extract_chunk(chunk: Array) -> Array:
            features = np.empty((len(chunk), FEATURE_COUNT), np.int8)
            for start in range(0, len(chunk), VIEWS_PER_BATCH):
                batch = slice(start, start + VIEWS_PER_BATCH)
                activations = compute_input_channels(chunk[batch].astype(np.float32, copy=False))
                for layer, weights, bias in zip(
                    LAYERS, self.layers.weights, self.layers.biases, strict=True
                ):
                    _, activations = apply_layer(
                        activations, layer, weights, bias, layer is LAYERS[-1]
                    )
                features[batch] = np.rint(FULL_SCALE * activations[:, 0, 0])
            return features

        return map_chunks(extract_chunk, views.reshape(-1, *VIEW_SHAPE), width=4_000)

    def compute_class_probabilities(self, features: Array) -> Array:
        """Return the (B, classes) probabilities for the int8 `features`."""
        overlaps = self.patterns.compute_overlaps(self.embed_probes(features)) / FULL_SCALE
        return compute_class_probabilities(overlaps / TEMPERATURE, LOGIT_OFFSETS)

    def estimate_builtin_font(self, features: Array, copy_log_ratios: Array) -> Array:
        """Return the (B,) probabilities that 10x10 probes are the built-in font, however corrupted.

        `features` are the probes' int8 features, and `copy_log_ratios` the input stage's
        log-likelihood ratios of a corrupted built-in digit to any smooth glyph.
        """
        ratios = copy_log_ratios.clip(*COPY_LOG_RATIO_LIMITS)
        inputs = np.column_stack([features / FULL_SCALE, ratios, np.ones(len(ratios))])
        return 1 / (1 + np.exp(-inputs @ self.font_weights - FONT_LOGIT_OFFSET))
