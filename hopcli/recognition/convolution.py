"""The feature map of `ocr`: convolutions that give one state for every fourth pixel column.

Strips are packed side by side with gaps that are held at 0, so that no strip affects another.
Activations have the shape (rows, columns, channels).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hopcli.core.arrays import Array
from hopcli.recognition.layers import Layer, accumulate_patches, apply_layer
from hopcli.recognition.strips import COLUMN_STRIDE, STRIP_HEIGHT

type Trace = list[tuple[Array, Array]]  # each layer's input patches and activations

STRIP_GAP = 2  # feature columns between strips: the largest horizontal radius of any layer
FEATURE_COUNT = 128  # features per column


LAYERS = (
    Layer(1, 32, kernel=(6, 6), padding=(2, 2), stride=(2, 2)),
    Layer(32, 64, kernel=(3, 3), padding=(1, 1), stride=(2, 2)),
    Layer(64, 64, kernel=(3, 3), padding=(1, 1), residual=True),
    Layer(64, 96, kernel=(3, 3), padding=(1, 1), stride=(2, 1)),
    Layer(96, 96, kernel=(3, 3), padding=(1, 1), residual=True),
    Layer(96, 192, kernel=(4, 1), padding=(0, 0)),
    Layer(192, 192, kernel=(1, 3), padding=(0, 1), residual=True),
    Layer(192, 192, kernel=(1, 3), padding=(0, 2), dilation=2, residual=True),
    Layer(192, 192, kernel=(1, 3), padding=(0, 2), dilation=2, residual=True),
    Layer(192, 192, kernel=(1, 3), padding=(0, 2), dilation=2, residual=True),
    Layer(192, FEATURE_COUNT, kernel=(1, 1), padding=(0, 0)),
)


@dataclass(frozen=True, eq=False)
class StripBatch:
    """Strips packed side by side into one image of T feature columns."""

    pixels: Array  # (STRIP_HEIGHT, COLUMN_STRIDE * T)
    column_mask: Array  # (T,): 1 in the columns of a strip, 0 in the gaps
    column_slices: list[slice]  # each strip's columns

    @classmethod
    def from_strips(cls, strips: Sequence[Array], min_column_count: int = 0) -> StripBatch:
        """Pack the standardized `strips`, and pad the result to `min_column_count` columns."""
        column_slices = []
        start = 0
        for strip in strips:
            stop = start + strip.shape[1] // COLUMN_STRIDE
            column_slices.append(slice(start, stop))
            start = stop + STRIP_GAP
        column_count = max(start - STRIP_GAP, min_column_count)
        pixels = np.zeros((STRIP_HEIGHT, COLUMN_STRIDE * column_count), np.float32)
        column_mask = np.zeros(column_count, np.float32)
        for strip, columns in zip(strips, column_slices, strict=True):
            pixels[:, COLUMN_STRIDE * columns.start : COLUMN_STRIDE * columns.stop] = strip
            column_mask[columns] = 1
        return cls(pixels, column_mask, column_slices)


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """The parameters of LAYERS, with the forward and backward passes."""

    weights: list[Array]
    biases: list[Array]

    def __call__(self, batch: StripBatch, trace: Trace | None = None) -> Array:
        """Return the (T, FEATURE_COUNT) features of `batch`, from −1 to 1.

        What `compute_gradients` needs is appended to `trace`, if that is a list.
        """
        activations = batch.pixels[:, :, None]
        is_gap = batch.column_mask == 0
        for layer, weights, bias in zip(LAYERS, self.weights, self.biases, strict=True):
            patches, activations = apply_layer(
                activations, layer, weights, bias, layer is LAYERS[-1]
            )
            activations[:, np.repeat(is_gap, activations.shape[1] // len(is_gap))] = 0
            if trace is not None:
                trace.append((patches, activations))
        return activations[0]

    def compute_gradients(self, trace: Trace, feature_gradient: Array) -> list[Array]:
        """Return the gradients of all weights and then of all biases, by backpropagation.

        `trace` is that of the forward pass, and `feature_gradient` is (T, FEATURE_COUNT).
        """
        _, features = trace[-1]
        gradient = feature_gradient[None] * (1 - features**2)
        weight_gradients = []
        bias_gradients = []
        for index in reversed(range(len(LAYERS))):
            layer = LAYERS[index]
            patches, _ = trace[index]
            flat_gradient = gradient.reshape(-1, gradient.shape[2])
            weight_gradients.append(patches.reshape(len(flat_gradient), -1).T @ flat_gradient)
            bias_gradients.append(flat_gradient.sum(axis=0))
            if index > 0:
                _, inputs = trace[index - 1]
                patch_gradient = (flat_gradient @ self.weights[index].T).reshape(patches.shape)
                input_gradient = accumulate_patches(patch_gradient, layer, inputs.shape)
                if layer.residual:
                    input_gradient = input_gradient + gradient
                gradient = input_gradient * (inputs > 0)
        return weight_gradients[::-1] + bias_gradients[::-1]
