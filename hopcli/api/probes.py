"""Convert what a Model's methods are given to probes in the model's shape."""

import math
from dataclasses import replace

import numpy as np

from hopcli.api.inputs import PatternSource, is_array
from hopcli.api.model_base import ModelBase
from hopcli.core.arrays import Array, to_numeric_array, to_states
from hopcli.core.errors import HopcliError
from hopcli.core.patterns import Patterns


def convert_probes(
    model: ModelBase, source: PatternSource, allow_fractions: bool = False, seed: int = 0
) -> tuple[Patterns, tuple[int, ...] | None]:
    """Return `source` as probes for `model`, and the array shape for the result's states.

    That shape is None unless `source` is an array and the final states have the probes' size.
    With `allow_fractions`, an array for discrete neurons may hold values between −1 and 1.
    """
    if model.converts_arrays or not is_array(source):
        return model.read(source, seed=seed), None
    array = to_numeric_array(source, "the probes", allow_unknown=True)
    _check_array_shape(model, array.shape)
    values = array.reshape(-1, model.patterns.size)
    neuron = model.network.neuron
    if neuron.graded or (allow_fractions and _has_fractions(values)):
        states = values.astype(float)
    else:
        bipolar_values = np.where(values == 0, -1, values) if neuron.binary else values
        states = to_states(bipolar_values, "the probes")
    probes = Patterns.from_pixels(states.reshape(-1, *model.shape))
    return probes, None if model.is_bidirectional else array.shape


def rescale_to_states(model: ModelBase, probes: Patterns) -> Patterns:
    """Convert real-valued `probes` from neuron outputs to states, with 0 for unknown pixels."""
    if probes.pixels.dtype.kind != "f":
        return probes
    return replace(probes, pixels=np.nan_to_num(model.network.neuron.to_states(probes.pixels)))


def _check_array_shape(model: ModelBase, array_shape: tuple[int, ...]) -> None:
    """Raise unless `array_shape` is that of one or several bitmaps or vectors for `model`."""
    size = model.patterns.size
    rows, columns = model.shape
    is_bitmap = array_shape[-2:] == model.shape
    is_vector = array_shape[-1:] == (size,) or (rows == 1 and math.prod(array_shape[-2:]) == size)
    if len(array_shape) > 3 or not (is_bitmap or is_vector):
        raise HopcliError(
            f"the patterns have shape {array_shape}; "
            f"this model takes (B, {size}) or (B, {rows}, {columns})"
        )


def _has_fractions(values: Array) -> bool:
    """Return whether `values` lie from −1 to 1, and some are neither ±1 nor 0."""
    if values.dtype.kind != "f":
        return False
    magnitudes = np.abs(values)
    return bool((magnitudes < 1)[values != 0].any() and not (magnitudes > 1).any())
