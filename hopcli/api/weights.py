"""Build a Model from explicit weights, as textbook exercises give them, and export those."""

import math
from collections.abc import Mapping
from inspect import signature
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hopcli.api.model import Model
from hopcli.core import limits
from hopcli.core.arrays import Array, Shape, infer_shape, to_bipolar, to_numeric_array
from hopcli.core.errors import HopcliError, check_choice, prefix_errors
from hopcli.core.patterns import Patterns
from hopcli.core.validation import validate_arguments, validate_flag, validate_shape
from hopcli.engine.networks.hopfield import HopfieldNetwork
from hopcli.engine.neurons import GRADED_TRANSFERS, TRANSFER_NAMES, Neuron
from hopcli.engine.rules.registry import EXPLICIT_WEIGHTS_RULE
from hopcli.engine.weights import MAX_WEIGHT
from hopcli.formats.weights_file import read_weights_table

MIN_MAGNITUDE = 1e-100  # of a weight, threshold or input that is not 0


@validate_arguments(shape=validate_shape, input_stage=validate_flag)
def from_weights(
    weights: ArrayLike,
    thresholds: ArrayLike = 0,
    inputs: ArrayLike = 0,
    *,
    states: str | None = None,
    transfer: str = "sign",
    shape: Shape | None = None,
    ties: str = "keep",
    update: str | None = None,
    patterns: Mapping[str, ArrayLike] | None = None,
    input_stage: bool = False,
) -> Model:
    """Build a model from explicit weights. The parameters are the keys of a weights file.

    Args:
        weights: The (N, N) matrix, where [i, j] is the weight into neuron i from neuron j.
        thresholds: One threshold for all neurons, or N of them.
        inputs: One constant external input for all neurons, or N of them.
        states: "bipolar" (−1 and 1) or "binary" (0 and 1). By default it follows the range of
            `transfer`, and is "bipolar" for "sign".
        transfer: The transfer function: "sign", "satlin", "satlins", "sigmoid" or "tanh".
        shape: The (rows, columns) of a state. By default it is inferred from N.
        ties: The model's default for a neuron with a zero field: "keep" its state, or turn "up".
        update: The model's default update schedule; by default "sequential" for the transfer
            function "sign", and "sync" for the others.
        patterns: A label for each state, or list of states, that a recall should identify.
        input_stage: Whether probes pass through the input stage, which needs `patterns`.

    Returns:
        The model.

    Example:
        >>> import hopcli
        >>> model = hopcli.from_weights([[0, 1], [1, 0]], patterns={"on": [1, 1]})
        >>> model.recall([-1, 1]).labels
        ['on']
    """
    matrix = _to_bounded_array(weights, "the weights")
    if matrix.ndim != 2 or not 0 < matrix.shape[0] == matrix.shape[1]:
        raise HopcliError(f"the weights have shape {matrix.shape}; give a square matrix")
    size = len(matrix)
    limits.check_limit(size, limits.MAX_MATRIX_NEURONS, "neurons", "give a smaller network")
    if shape and math.prod(shape) != size:
        raise HopcliError(
            f"the shape does not fit {size} neurons; give rows and columns with that product"
        )
    neuron = Neuron(transfer, _is_binary(states, transfer))
    threshold_vector = _to_neuron_vector(thresholds, size, "the thresholds")
    input_vector = _to_neuron_vector(inputs, size, "the inputs")
    labeled_patterns = _parse_patterns(
        {} if patterns is None else patterns, shape or infer_shape(size)
    )
    if input_stage and not len(labeled_patterns):
        raise HopcliError("an input stage needs patterns; name some, or leave it out")
    model = Model(
        rule=EXPLICIT_WEIGHTS_RULE.name,
        network=HopfieldNetwork.from_weights(matrix, threshold_vector, input_vector, neuron),
        patterns=labeled_patterns,
        targets=labeled_patterns,
        input_stage=input_stage,
    )
    default_update = "sync" if neuron.graded else EXPLICIT_WEIGHTS_RULE.default_update
    return model.replace_defaults(update or default_update, ties)


WEIGHTS_FILE_KEYS = tuple(signature(from_weights).parameters)


def read_weights(name: str) -> Model:
    """Build a model from the TOML or JSON weights file `name`."""
    with prefix_errors(name):
        table = read_weights_table(name)
        for key in table:
            check_choice("key", key, WEIGHTS_FILE_KEYS)
        if "weights" not in table:
            raise HopcliError("it has no weights; add a matrix, as in weights = [[0, 1], [1, 0]]")
        try:
            return from_weights(**table)
        except HopcliError as error:  # the parameters are keys here, so they must not become flags
            raise HopcliError(str(error).replace("`", "")) from None


def build_weights_table(model: Model) -> dict[str, Any]:
    """Return the arguments of `from_weights` that reproduce `model`, as plain lists and strings."""
    model = model.merge_layers()
    neuron = model.network.neuron
    states_by_label: dict[str, list[Any]] = {}
    for label, state in zip(
        model.labels, neuron.to_outputs(model.stored_states).tolist(), strict=True
    ):
        states_by_label.setdefault(label, []).append(state)
    return {
        "shape": list(model.shape),
        "states": "binary" if neuron.binary else "bipolar",
        "transfer": neuron.transfer,
        "update": model.update,
        "ties": model.ties,
        "input_stage": model.input_stage,
        "thresholds": model.thresholds.tolist(),
        "inputs": model.inputs.tolist(),
        "weights": model.weights.tolist(),
        "patterns": {
            label: states if len(states) > 1 else states[0]
            for label, states in states_by_label.items()
        },
    }


def _to_bounded_array(values: ArrayLike, description: str) -> Array:
    """Convert `values` to floats, and reject magnitudes that could overflow or underflow."""
    array = to_numeric_array(values, description).astype(float)
    magnitudes = np.abs(array[array != 0])
    if ((magnitudes > MAX_WEIGHT) | (magnitudes < MIN_MAGNITUDE)).any():
        raise HopcliError(
            f"{description} must be 0, or from {MIN_MAGNITUDE:g} to {MAX_WEIGHT:g} in magnitude; "
            "rescale them"
        )
    return array


def _to_neuron_vector(values: ArrayLike, size: int, description: str) -> Array:
    """Convert `values`, a scalar or a value for each of `size` neurons, to a flat array."""
    array = _to_bounded_array(values, description)
    if array.ndim and array.size != size:
        raise HopcliError(
            f"{description} have {array.size} values; give one for each of the {size} neurons"
        )
    return array.ravel()


def _is_binary(states: str | None, transfer: str) -> bool:
    """Return whether outputs run from 0 to 1, after checking that `states` suits `transfer`."""
    check_choice("transfer", transfer, TRANSFER_NAMES)
    if states is None:
        return transfer in GRADED_TRANSFERS and GRADED_TRANSFERS[transfer].binary
    check_choice("kind of states", states, ("bipolar", "binary"))
    is_binary = states == "binary"
    if transfer in GRADED_TRANSFERS and GRADED_TRANSFERS[transfer].binary != is_binary:
        output_range = "0 to 1" if GRADED_TRANSFERS[transfer].binary else "-1 to 1"
        raise HopcliError(
            f"{transfer} neurons run from {output_range}, so they are not {states}; "
            "leave states out"
        )
    return is_binary


def _parse_patterns(states_by_label: Mapping[str, ArrayLike], shape: Shape) -> Patterns:
    """Convert `states_by_label`, with one or several states for a label, to Patterns of `shape`."""
    if not isinstance(states_by_label, Mapping):
        raise HopcliError("patterns must be a table of label = state")
    size = math.prod(shape)
    label_patterns = [Patterns(np.empty((0, *shape), np.int8), [])]
    for label, states in states_by_label.items():
        if label in WEIGHTS_FILE_KEYS:
            raise HopcliError(f"the key {label!r} is among the patterns; move it above [patterns]")
        values = to_numeric_array(states, f"the values of pattern {label!r}")
        has_state_size = values.size == size or (values.size and values.shape[1:] == (size,))
        is_two_valued = np.isin(values, (0, 1)).all() or (abs(values) == 1).all()
        if not (has_state_size and is_two_valued):
            raise HopcliError(
                f"pattern {label!r} is not a state; give {size} values of 1 and -1 (or 0)"
            )
        bitmaps = to_bipolar(np.atleast_1d(values)).reshape(-1, *shape)
        label_patterns.append(Patterns(bitmaps, [str(label)] * len(bitmaps)))
    return Patterns.concatenate_batches(label_patterns)
