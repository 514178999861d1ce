"""Migrate the content of a model file from each earlier format to the next, in place."""

from typing import Any

import numpy as np

from hopcli.core.arrays import Array
from hopcli.core.patterns import Patterns


def _migrate_format_1(
    header: dict[str, Any], arrays: dict[str, Array], layers: list[Patterns]
) -> None:
    """Update `header` and `arrays` to format 2.

    Format 1 did not record the kind of network, and had no factors, versions or input stage.
    """
    header["input_stage"] = False  # the weights were not trained for one
    header["fit"] = 1 if header["fit"] else None
    if "descriptions" in arrays:
        arrays["features"] = arrays.pop("descriptions")
        header |= {"kind": "fitted", "features": 1}
    elif header["rule"] == "dense":
        header["kind"] = "dense"
    else:
        header["kind"] = "hopfield" if len(layers) == 1 else "bidirectional"
    if header["rule"] == "hebb":
        _replace_hebb_weights_with_factors(arrays, layers[0])


def _replace_hebb_weights_with_factors(arrays: dict[str, Array], patterns: Patterns) -> None:
    """Store the weights in `arrays` as their factors, `patterns`, unless they were edited."""
    factors = patterns.states
    diagonal = arrays["weights"].diagonal().copy()
    hebb_weights = factors.T.astype(float) @ factors / patterns.size
    np.fill_diagonal(hebb_weights, diagonal)
    if np.array_equal(hebb_weights, arrays["weights"]):
        del arrays["weights"]
        arrays |= {"factors": factors, "divisor": np.array(patterns.size), "diagonal": diagonal}


MIGRATIONS = (_migrate_format_1,)  # index i migrates format i + 1
