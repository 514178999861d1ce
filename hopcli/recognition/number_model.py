"""The model for `ocr`: a feature map, and a dense memory with patterns for each column class."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np

from hopcli.core.arrays import FULL_SCALE, Array, to_bipolar
from hopcli.core.errors import HopcliError
from hopcli.core.patterns import Patterns
from hopcli.core.validation import validate_arguments, validate_path
from hopcli.engine.dynamics.options import Dynamics
from hopcli.engine.networks.dense import DenseNetwork
from hopcli.engine.run import run_network
from hopcli.formats import model_file
from hopcli.recognition.alphabet import ALPHABET
from hopcli.recognition.class_memory import PATTERNS_PER_CLASS, compute_class_probabilities
from hopcli.recognition.convolution import FEATURE_COUNT, LAYERS, FeatureMap, StripBatch
from hopcli.recognition.layers import QuantizedLayers
from hopcli.recognition.strips import COLUMN_STRIDE

VERSION = 1  # of the strips, the layers and the alphabet, which saved models depend on
PATTERN_LABELS = [label for label in ALPHABET for _ in range(PATTERNS_PER_CLASS)]
MAX_BATCH_COLUMNS = 256  # the activations of this many columns stay in the CPU cache
SYNC_DYNAMICS = Dynamics(update="sync")


@dataclass(frozen=True, eq=False)
class ColumnPredictions:
    """The model's output for the T columns of one strip."""

    probes: Array  # (T, FEATURE_COUNT) int8: the features, in units of 1 / FULL_SCALE
    classes: Array  # (T,): the class of the pattern that the network recalled from each probe
    probabilities: Array  # (T, C)


@dataclass(frozen=True, eq=False, repr=False)
class NumberModel:
    """A model for `hopcli.ocr`, as `hopcli.store(..., truth=)` and `hopcli.load` return it."""

    layers: QuantizedLayers
    patterns: Patterns
    name: str = "model"
    fine_tuned_line_count: int = (
        0  # the text lines that it was fine-tuned on; not saved with the model
    )

    def __repr__(self) -> str:
        return f"<model for ocr: {len(self.patterns)} stored patterns of {FEATURE_COUNT} features>"

    @classmethod
    def from_feature_map(cls, feature_map: FeatureMap, patterns: Array) -> NumberModel:
        """Quantize `feature_map` to int8, and store the signs of the (P, N) `patterns`."""
        layers = QuantizedLayers.from_floats(feature_map.weights, feature_map.biases)
        stored_patterns = Patterns(to_bipolar(patterns)[:, None], PATTERN_LABELS)
        return cls(layers, stored_patterns)

    @classmethod
    def from_archive(cls, name: str, archive: model_file.ModelArchive) -> NumberModel:
        """Build the model called `name` from `archive`, the contents of a model file."""
        if archive.header.get("kind") != model_file.NUMBER_MODEL_KIND:
            raise model_file.ModelKindError(
                "this model is for `hopcli recall`; make one with `hopcli store --truth`"
            )
        (patterns,) = archive.layers
        if (
            archive.header["features"] != VERSION
            or patterns.labels != PATTERN_LABELS
            or patterns.size != FEATURE_COUNT
        ):
            raise HopcliError("its patterns do not match its features")
        return cls(QuantizedLayers.from_archive(archive.get_array, LAYERS), patterns, name)

    @validate_arguments(path=validate_path)
    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to a file that `hopcli.load`, `hopcli.ocr` and `hopcli ocr -m` read.

        Args:
            path: The `.npz` file to write. An existing file is replaced.

        Returns:
            None.

        Raises:
            HopcliError: If `path` is invalid or cannot be written.

        Example:
            >>> import hopcli, pathlib, tempfile
            >>> with tempfile.TemporaryDirectory() as directory:
            ...     path = pathlib.Path(directory, "numbers.npz")
            ...     hopcli.load("builtin:numbers").save(path)
            ...     hopcli.load(path)
            <model for ocr: 72 stored patterns of 128 features>
        """
        arrays = self.layers.to_arrays()
        header = {"kind": model_file.NUMBER_MODEL_KIND, "features": VERSION}
        model_file.write_model(model_file.ModelArchive(header, arrays, [self.patterns]), Path(path))

    @cached_property
    def feature_map(self) -> FeatureMap:
        """The feature map, with dequantized weights."""
        return FeatureMap(self.layers.weights, self.layers.biases)

    def predict_columns(
        self, strips: Sequence[Array], allowed_labels: str = ALPHABET
    ) -> list[ColumnPredictions]:
        """Classify every column of each of the standardized `strips`.

        `allowed_labels` restricts the recalled classes, but not the probabilities.
        """
        predictions = []
        for batch in map(StripBatch.from_strips, _group_strips(strips)):
            features = self.feature_map(batch)
            probes = np.rint(FULL_SCALE * features).astype(np.int8)
            classes = self.recall_classes(probes, allowed_labels)
            probabilities = compute_class_probabilities(self.patterns.compute_overlaps(features))
            predictions += [
                ColumnPredictions(probes[columns], classes[columns], probabilities[columns])
                for columns in batch.column_slices
            ]
        return predictions

    def recall_classes(self, probes: Array, allowed_labels: str = ALPHABET) -> Array:
        """Return the (T,) classes that a network of `allowed_labels` recalls from `probes`.

        A probe that converges to no stored pattern gets the blank class.
        """
        if allowed_labels not in self._network_cache:
            indices = np.flatnonzero([label in allowed_labels for label in PATTERN_LABELS])
            classes = np.append(indices // PATTERNS_PER_CLASS, 0)
            self._network_cache[allowed_labels] = DenseNetwork(self.patterns[indices]), classes
        network, classes = self._network_cache[allowed_labels]
        final_states = run_network(network, probes, SYNC_DYNAMICS, full_scale=FULL_SCALE).states
        return classes[network.patterns.find_indices(final_states)]

    @cached_property
    def _network_cache(self) -> dict[str, tuple[DenseNetwork, Array]]:
        """Each label set's network and its patterns' classes, with the blank at index −1."""
        return {}


def _group_strips(strips: Sequence[Array]) -> list[list[Array]]:
    """Split `strips` into groups of at most MAX_BATCH_COLUMNS columns, or of one wider strip."""
    groups: list[list[Array]] = [[]]
    group_width = 0
    for strip in strips:
        if groups[-1] and group_width + strip.shape[1] > COLUMN_STRIDE * MAX_BATCH_COLUMNS:
            groups.append([])
            group_width = 0
        groups[-1].append(strip)
        group_width += strip.shape[1]
    return groups
