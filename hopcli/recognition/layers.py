"""Convolutional layers on NumPy, which every learned feature map is made of.

Activations have the shape (..., rows, columns, channels). The last layer's activation function is
tanh, and that of the others is ReLU.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, Self

import numpy as np

from hopcli.core.arrays import Array
from hopcli.engine.networks.base import ArrayReader

type Pair = tuple[int, int]  # vertical, horizontal


@dataclass(frozen=True)
class Layer:
    """The geometry of one convolutional layer."""

    input_channels: int
    output_channels: int
    kernel: Pair
    padding: Pair
    stride: Pair = (1, 1)
    dilation: int = 1  # horizontal only
    residual: bool = False

    @property
    def weight_shape(self) -> Pair:
        """The shape of the weight matrix: (patch size, output channels)."""
        return self.kernel[0] * self.kernel[1] * self.input_channels, self.output_channels


@dataclass(frozen=True, eq=False)
class QuantizedLayers:
    """The parameters of a sequence of layers, with int8 weights as a model file holds them."""

    levels: list[Array]  # int8, for each layer
    scales: list[Array]  # each layer's quantization step, for each output channel
    biases: list[Array]

    @classmethod
    def from_floats(cls, weights: list[Array], biases: list[Array]) -> Self:
        """Quantize each layer's `weights`, with a step for each output channel."""
        scales = [np.abs(matrix).max(axis=0) / 127 + 1e-12 for matrix in weights]
        levels = [
            np.rint(matrix / scale).astype(np.int8)
            for matrix, scale in zip(weights, scales, strict=True)
        ]
        return cls(levels, scales, biases)

    @classmethod
    def from_archive(cls, read_array: ArrayReader, layers: Sequence[Layer]) -> Self:
        """Read the parameters of `layers` from a model file through `read_array`."""

        def read_channel_vectors(key_prefix: str) -> list[Array]:
            return [
                read_array(f"{key_prefix}{index}", (layer.output_channels,)).astype(np.float32)
                for index, layer in enumerate(layers)
            ]

        levels = [
            read_array(f"levels{index}", layer.weight_shape).astype(np.int8, copy=False)
            for index, layer in enumerate(layers)
        ]
        return cls(levels, read_channel_vectors("steps"), read_channel_vectors("biases"))

    def to_arrays(self) -> dict[str, Array]:
        """Return the members of a model file that hold these parameters."""
        arrays_by_key_prefix = {"levels": self.levels, "steps": self.scales, "biases": self.biases}
        return {
            f"{key_prefix}{index}": array
            for key_prefix, layer_arrays in arrays_by_key_prefix.items()
            for index, array in enumerate(layer_arrays)
        }

    @cached_property
    def weights(self) -> list[Array]:
        """Each layer's dequantized weights."""
        return [levels * scale for levels, scale in zip(self.levels, self.scales, strict=True)]


def apply_layer(
    inputs: Array, layer: Layer, weights: Array, bias: Array, is_last: bool
) -> tuple[Array, Array]:
    """Return the patches of `inputs` that `layer` multiplies by `weights`, and its activations."""
    padded, interior = _allocate_padded(inputs.shape, layer)
    padded[interior] = inputs
    patches = np.ascontiguousarray(_make_window_view(padded, layer))
    output = (patches.reshape(-1, len(weights)) @ weights).reshape(*patches.shape[:-3], len(bias))
    output += bias
    if layer.residual:
        output += inputs
    return patches, np.tanh(output) if is_last else np.maximum(output, 0, out=output)


def accumulate_patches(patches: Array, layer: Layer, input_shape: tuple[int, ...]) -> Array:
    """Sum each input's entries in `patches` (col2im): the transpose of extracting them."""
    padded, interior = _allocate_padded(input_shape, layer)
    windows = _make_window_view(padded, layer)
    for row, column in product(*map(range, layer.kernel)):
        windows[..., row, column, :] += patches[..., row, column, :]
    return padded[interior]


def _allocate_padded(shape: tuple[int, ...], layer: Layer) -> tuple[Array, tuple[Any, ...]]:
    """Return zeros of `shape` plus the padding of `layer`, and the index of the unpadded region."""
    *batch_shape, height, width, channel_count = shape
    pad_y, pad_x = layer.padding
    padded = np.zeros(
        (*batch_shape, height + 2 * pad_y, width + 2 * pad_x, channel_count), np.float32
    )
    return padded, np.s_[..., pad_y : pad_y + height, pad_x : pad_x + width, :]


def _make_window_view(padded: Array, layer: Layer) -> Array:
    """Return a writable (..., rows, columns, *`layer.kernel`, channels) view of `padded`."""
    *batch_shape, height, width, channel_count = padded.shape
    kernel_height, kernel_width = layer.kernel
    stride_y, stride_x = layer.stride
    output_height = (height - kernel_height) // stride_y + 1
    output_width = (width - layer.dilation * (kernel_width - 1) - 1) // stride_x + 1
    shape = *batch_shape, output_height, output_width, kernel_height, kernel_width, channel_count
    *batch_strides, row_bytes, column_bytes, channel_bytes = padded.strides
    strides = (
        *batch_strides,
        row_bytes * stride_y,
        column_bytes * stride_x,
        row_bytes,
        column_bytes * layer.dilation,
        channel_bytes,
    )
    return np.ndarray(shape, np.float32, padded, 0, strides)
