"""User-defined storage rules. This is the only module that executes user code."""

import os
import runpy
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from importlib import import_module, invalidate_caches
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np

from hopcli.core.arrays import Array, to_numeric_array
from hopcli.core.errors import HopcliError, prefix_errors
from hopcli.core.patterns import Patterns
from hopcli.engine.learning import make_symmetric
from hopcli.engine.networks.hopfield import HopfieldNetwork
from hopcli.engine.rules.isolation import RuleEnvironment
from hopcli.engine.weights import MAX_WEIGHT

SYMMETRY_TOLERANCE = 1e-12  # of the largest weight; a smaller asymmetry is a rounding error

type RuleFunction = Callable[[Array], Any]  # maps (P, N) floats to weights or (weights, thresholds)


@dataclass(frozen=True)
class CustomRule:
    """A user's storage rule.

    `source` is the function, or a spec "file.py:name" or "module:name". Another process can load a
    spec for itself, and `checksum` verifies that it reads the same file.
    """

    source: RuleFunction | str
    checksum: int | None = None

    @classmethod
    def from_source(cls, source: RuleFunction | str) -> CustomRule:
        """Return the rule for `source`. A spec is loaded at once, so that it fails early."""
        if not isinstance(source, str):
            return cls(source)
        _load_function.cache_clear()  # the modules that it imports may have been edited
        invalidate_caches()
        checksum = _compute_checksum(source)
        _load_function(source, checksum)
        return cls(source, checksum)

    @property
    def name(self) -> str:
        """The name of the function."""
        if isinstance(self.source, str):
            return self.source.rpartition(":")[2]
        function = getattr(self.source, "func", self.source)  # unwraps functools.partial
        return getattr(function, "__name__", type(function).__name__).replace("<lambda>", "lambda")

    def __call__(self, patterns: Patterns, keep_diagonal: bool = False) -> HopfieldNetwork:
        """Store `patterns`, with a zero diagonal unless `keep_diagonal`."""
        function = self.source
        environment = None
        if isinstance(function, str):
            if _compute_checksum(function) != self.checksum:
                raise HopcliError(
                    f"rule {self.name}: its file has changed, or a worker has another version; "
                    f"give every worker the same {self.source}"
                )
            function, environment = _load_function(function, self.checksum)
        with prefix_errors(f"rule {self.name}"):
            with _wrap_user_code(environment):
                result = function(patterns.states.astype(float))
            return _convert_to_network(result, patterns.size, keep_diagonal)


def _convert_to_network(result: Any, size: int, keep_diagonal: bool) -> HopfieldNetwork:
    """Validate the `result` of a rule function, and return it as a network of `size` neurons."""
    hint = f"return weights of shape ({size}, {size}), or (weights, thresholds)"
    if result is None:
        raise HopcliError(f"it returned nothing; {hint}")
    is_pair = isinstance(result, tuple | list) and len(result) == 2 and np.ndim(result[0]) == 2
    raw_weights, raw_thresholds = result if is_pair else (result, 0)
    weights = to_numeric_array(raw_weights, "its weights").astype(float)
    thresholds = to_numeric_array(raw_thresholds, "its thresholds").astype(float).squeeze()
    if weights.shape != (size, size):
        raise HopcliError(f"its weights have shape {weights.shape}; {hint}")
    if thresholds.shape not in ((), (size,)):
        raise HopcliError(
            f"its thresholds have shape {thresholds.shape}; return a scalar or {size} values"
        )
    max_weight = np.abs(weights).max()
    if max(max_weight, np.abs(thresholds).max()) > MAX_WEIGHT:
        raise HopcliError(f"its weights exceed {MAX_WEIGHT:g}; scale them down")
    if np.allclose(weights, weights.T, rtol=0, atol=SYMMETRY_TOLERANCE * max_weight):
        weights = make_symmetric(weights, keep_diagonal=True)
    if not keep_diagonal:
        np.fill_diagonal(weights, 0)
    return HopfieldNetwork.from_weights(weights, thresholds)


def _compute_checksum(spec: str) -> int | None:
    """Return the CRC-32 of the file that `spec` names, or None if it names no file."""
    location = spec.rpartition(":")[0]
    with prefix_errors(location):
        return crc32(Path(location).read_bytes()) if Path(location).is_file() else None


@cache
def _load_function(spec: str, checksum: int | None) -> tuple[RuleFunction, RuleEnvironment]:
    """Return the function that `spec` names, and the environment to call it in.

    `checksum` only extends the cache key.
    """
    location, _, name = spec.rpartition(":")
    is_file = location.endswith(".py") or os.sep in location
    with prefix_errors(location):
        environment = RuleEnvironment(Path(location).absolute().parent.resolve())
        if is_file and not Path(location).is_file():
            raise HopcliError("there is no such file; check the path before the colon")
        with _wrap_user_code(environment):
            namespace = runpy.run_path(location) if is_file else vars(import_module(location))
        if not callable(namespace.get(name)):
            raise HopcliError(
                f"it has no function {name!r}; define it, as in def {name or 'rule'}(patterns)"
            )
    return namespace[name], environment


@contextmanager
def _wrap_user_code(environment: RuleEnvironment | None) -> Iterator[None]:
    """Run the user's code in any `environment`, and convert its exceptions into a HopcliError."""
    with environment.activate() if environment else nullcontext():
        try:
            yield
        except (Exception, SystemExit) as error:
            raise HopcliError(
                f"{_format_error_location(error)}{type(error).__name__}: {error}; fix the rule"
            ) from error


def _format_error_location(error: BaseException) -> str:
    """Return "file, line N: " for the last frame of `error` in the user's file, or ""."""
    locations = [
        (filename, line_number)
        for frame, line_number in traceback.walk_tb(error.__traceback__)
        if (filename := frame.f_code.co_filename) != __file__ and not filename.startswith("<")
    ]
    if not locations or "importlib" in locations[0][0]:
        return ""
    user_file = locations[0][0]
    return f"{Path(user_file).name}, line {dict(locations)[user_file]}: "
