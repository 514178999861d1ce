"""Read inputs for `hopcli show`, without the restrictions that storing them would impose."""

from collections.abc import Sequence

from hopcli.api.inputs import InputOptions, PatternSource
from hopcli.core.arrays import Shape
from hopcli.core.patterns import Patterns


def read_pattern_groups(
    inputs: Sequence[PatternSource],
    *,
    shape: Shape | None = None,
    ink: str | None = None,
    select: Sequence[int] | None = None,
    fit: Shape | None = None,
    seed: int = 0,
) -> list[Patterns]:
    """Return the patterns of `inputs`, in one group per file. The options are those of `read`.

    Unlike `read`, this accepts files of different shapes, and images that lose their strokes when
    they are downsampled.
    """
    input_options = InputOptions.from_inputs(
        *inputs, shape=shape, ink=ink, select=select, seed=seed
    )
    return input_options.read_without_model(fit)
