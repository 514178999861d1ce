"""The experiment of `hopcli demo`: corrupt the ten built-in digits, and recall them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hopcli.api.corrupt import corrupt
from hopcli.api.loading import resolve_model
from hopcli.api.recall import recall
from hopcli.api.result import RecallResult
from hopcli.core.patterns import Patterns
from hopcli.core.records import Record
from hopcli.corruption.sampling import Corruption
from hopcli.formats.model_file import DIGITS_MODEL

DEFAULT_DEMO_NOISE = 0.2


@dataclass(frozen=True)
class DemoResult:
    """The stored digits, their corrupted copies, and the recall from those."""

    digits: Patterns
    probes: Patterns
    corruption_levels: Mapping[str, float]  # by type of corruption
    recall_result: RecallResult

    @property
    def metadata(self) -> Record:
        """The keys of `hopcli demo --json`, except `results`."""
        levels = {"noise": 0} | Corruption.from_levels(**self.corruption_levels).levels
        return Record(self.recall_result.metadata, **levels, noisy=self.probes.bitmaps.tolist())

    @property
    def is_correct(self) -> list[bool]:
        """Whether each final state equals its digit exactly, whatever the confidence."""
        return list(map(np.array_equal, self.recall_result.states, self.digits.pixels, strict=True))


def run_demo(
    corruption_levels: Mapping[str, float | None], seed: int = 0, **recall_options: Any
) -> DemoResult:
    """Corrupt the built-in digits with `seed`, and recall them with `recall_options`.

    `corruption_levels` has keywords of `corrupt`. If all are None, the default noise is applied.
    """
    levels: dict[str, Any] = {
        kind: level for kind, level in corruption_levels.items() if level is not None
    }
    levels = levels or {"noise": DEFAULT_DEMO_NOISE}
    model = resolve_model(DIGITS_MODEL)
    probes = corrupt(model.patterns, seed=seed, **levels)
    recall_result = recall(probes, model=model, seed=seed, **recall_options)
    return DemoResult(model.patterns, probes, levels, recall_result)
