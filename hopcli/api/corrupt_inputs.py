"""Read and corrupt inputs for `hopcli corrupt`, recording the seed that reproduces the result."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hopcli.api.corrupt import corrupt
from hopcli.api.inputs import read
from hopcli.core.arrays import Array, Shape
from hopcli.core.errors import HopcliError
from hopcli.core.patterns import Patterns
from hopcli.core.records import Record
from hopcli.corruption.sampling import CORRUPTION_KINDS, Corruption
from hopcli.formats.generated import get_pattern_seed, is_random_spec

SEED_BYTES = 4


@dataclass(frozen=True)
class CorruptedInputs:
    """The `originals`, and `copy_count` consecutive `corrupted` copies of each."""

    originals: Patterns
    corrupted: Patterns
    copy_count: int
    corruption: Corruption
    seed: int

    @property
    def original_pixels(self) -> Array:
        """The original of each corrupted pattern, with shape (P × copy_count, rows, columns)."""
        return self.originals.pixels.repeat(self.copy_count, axis=0)

    def summarize_corruption(self) -> Record:
        """Return the keys of `hopcli corrupt --json` that precede `patterns`."""
        levels = self.corruption.levels
        primary_kind = next(kind for kind in CORRUPTION_KINDS if kind in levels)
        return Record(
            damage=primary_kind, level=levels[primary_kind], levels=levels, seed=self.seed
        )


def corrupt_inputs(
    inputs: Sequence[str],
    levels: Mapping[str, Any],
    *,
    count: int = 1,
    seed: int | None = None,
    shape: Shape | None = None,
    ink: str | None = None,
    select: Sequence[int] | None = None,
) -> CorruptedInputs:
    """Read `inputs` with `shape`, `ink` and `select`, and make `count` corrupted copies of each.

    `levels` maps a corruption type to its level, or to None. Without a `seed`, a new one is drawn,
    except that it is 0 with a random:P input. `seed` never selects the patterns of such an input.
    """
    random_specs = list(filter(is_random_spec, inputs))
    if seed is None:
        seed = 0 if random_specs else int.from_bytes(os.urandom(SEED_BYTES))
    originals = read(*inputs, shape=shape, ink=ink, select=select)
    corrupted = corrupt(originals, count=count, seed=seed, **levels)
    for spec in random_specs:
        if get_pattern_seed(spec, seed) != get_pattern_seed(spec, 0):
            raise HopcliError(
                f"{spec} is ambiguous with `seed`; write {spec},seed=0 for the default patterns, "
                f"or {spec},seed={seed} for those stored with `seed={seed}`"
            )
    return CorruptedInputs(originals, corrupted, count, Corruption.from_levels(**levels), seed)
