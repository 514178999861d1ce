"""The model that recognizes one digit in any font: `builtin:reader`, or a copy of its file."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from hopcli.api.batch_result import BatchResult
from hopcli.api.model import Model
from hopcli.api.reader_inputs import ViewPreprocessor
from hopcli.core.arrays import FULL_SCALE, Array, Shape, flatten_bitmaps
from hopcli.core.errors import HopcliError
from hopcli.core.patterns import Patterns
from hopcli.core.records import ProgressCallback
from hopcli.core.resampling import resize_by_area
from hopcli.engine.dynamics.options import Dynamics
from hopcli.engine.run import run_network
from hopcli.recognition.digit_network import BITMAP_SHAPE, DigitNetwork
from hopcli.recognition.digit_views import NO_DIGIT, VIEW_SHAPE


@dataclass(frozen=True, eq=False, repr=False)
class ReaderModel(Model):
    """A `Model` whose probes are views, and whose `patterns` are the bitmaps that it recalls."""

    network: DigitNetwork
    converts_arrays = True

    @classmethod
    def from_network(cls, network: DigitNetwork, name: str = "model") -> Self:
        """Wrap `network` as the model called `name`."""
        bitmaps = network.patterns.states[:, network.output_slice].reshape(-1, *BITMAP_SHAPE)
        patterns = Patterns(bitmaps, network.patterns.labels)
        return cls("dense", network, patterns, patterns, name=name)

    @property
    def shape(self) -> Shape:
        """The (rows, columns) of a view."""
        return VIEW_SHAPE

    @property
    def fitted(self) -> bool:
        """True, since each input's glyph is located and scaled."""
        return True

    @cached_property
    def stored_states(self) -> Array:
        """The (P, N) stored patterns: features, followed by a bitmap."""
        return self.network.patterns.states

    @property
    def archived_layers(self) -> list[Patterns]:
        """The stored patterns with their features, as the model file holds them."""
        return [self.network.patterns]

    @property
    def preprocessor(self) -> ViewPreprocessor:
        """The conversion of inputs to views."""
        return ViewPreprocessor(self.network)

    def check_stores_bitmaps(self, operation: str) -> None:
        """Raise HopcliError, since `operation` needs a model that was stored from bitmaps."""
        raise HopcliError(
            f"{self.name} recalls from learned features, so it does not support {operation}; "
            "use builtin:digits, or store your own examples with `fit`"
        )

    def embed_probes(self, probes: Array) -> Array:
        """Return the network's states for the (B, N) views `probes`: features, and no bitmap."""
        features = self.network.extract_features(probes)
        return self.network.embed_probes(features / np.float32(FULL_SCALE))

    def run_batch(
        self,
        probes: Patterns,
        dynamics: Dynamics,
        trajectory: bool = False,
        progress: ProgressCallback | None = None,
    ) -> BatchResult:
        """Run `dynamics` from the features of `probes`, which must be views."""
        if dynamics.clamp:
            self.check_stores_bitmaps("`clamp`")
        features = self.network.extract_features(probes.pixels)
        starts = self.network.embed_probes(features)
        run = run_network(self.network, starts, dynamics, trajectory, progress, FULL_SCALE)
        return ReaderBatchResult(self, probes, features, FULL_SCALE, None, run)


@dataclass(frozen=True, eq=False, repr=False)
class ReaderBatchResult(BatchResult):
    """A run of a `ReaderModel`, whose `start_levels` are the probes' features."""

    model: ReaderModel

    @cached_property
    def starts(self) -> Array:
        """The (B, rows, columns) starting states of the bitmap's neurons, which are all unknown."""
        return np.zeros((len(self), *BITMAP_SHAPE))

    @cached_property
    def comparable_probes(self) -> Array:
        """The (B, N) views, shrunk to the shape of the stored bitmaps."""
        return flatten_bitmaps(resize_by_area(self.probes.pixels, BITMAP_SHAPE))

    def is_preprocessed(self, index: int) -> bool:
        """Return False: the recognizer has no input stage."""
        return False

    def get_start_bitmap(self, index: int) -> Array:
        """Return the starting state of the bitmap's neurons, which are all unknown."""
        return np.zeros(BITMAP_SHAPE, np.int8)

    @cached_property
    def match_indices(self) -> Array:
        """The (B,) indices of the stored patterns that the whole final states equal, or −1."""
        return self.model.network.patterns.find_indices(self.run.states)

    @cached_property
    def no_match(self) -> Array:
        """The (B,) flags of the probes that converged to a pattern for "no digit"."""
        return self.model.patterns.classes[self.nearest_indices] == NO_DIGIT

    def estimate_probabilities(self, classes: Array) -> Array:
        """Return the (B,) probabilities that the probes belong to the (B,) `classes`."""
        probabilities = self.model.network.compute_class_probabilities(self.start_levels)
        return probabilities[np.arange(len(self)), classes].astype(float)
