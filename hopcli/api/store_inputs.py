"""Build a model from files and save it, for `hopcli store`.

Adding to a saved model holds a lock from loading to saving, so concurrent additions are all kept.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hopcli.api.inputs import read
from hopcli.api.loading import resolve_model
from hopcli.api.model import Model
from hopcli.api.store import store
from hopcli.api.weights import read_weights
from hopcli.core.arrays import Shape
from hopcli.core.errors import HopcliError
from hopcli.core.patterns import Patterns
from hopcli.core.records import ProgressCallback, Record
from hopcli.formats import atomic
from hopcli.formats.generated import choose_target_seed
lazy from hopcli.recognition.number_model import NumberModel


def store_inputs(
    inputs: Sequence[str],
    model_path: Path | None,
    *,
    add: bool = False,
    shape: Shape | None = None,
    ink: str | None = None,
    select: Sequence[int] | None = None,
    fit: Shape | None = None,
    targets: str | None = None,
    target_shape: Shape | None = None,
    seed: int = 0,
    **storage_options: Any,
) -> Model:
    """Store the patterns of `inputs`, and save the model if there is a `model_path`.

    With `add`, they are added to the model at `model_path`. `shape`, `ink`, `select`, `fit` and
    `seed` are the options of `read`. `targets` is the input that the patterns are paired with; it
    is read with `target_shape` and the next seed. `storage_options` go to `store` or `Model.add`.
    """
    with atomic.lock_file(model_path if add else None):
        base_model = resolve_model(model_path) if add and model_path else None
        if base_model and fit and not (base_model.fitted and fit == base_model.shape):
            raise HopcliError("`add` keeps the model's own fit; omit `fit`")
        if targets is not None:
            storage_options["targets"] = _read_targets(
                targets, base_model, target_shape, ink, select, choose_target_seed(inputs, seed)
            )
        if base_model:
            patterns = base_model.read(*inputs, shape=shape, ink=ink, select=select, seed=seed)
            model = base_model.add(patterns, **storage_options)
        else:
            patterns = read(*inputs, shape=shape, ink=ink, select=select, seed=seed, fit=fit)
            model = store(patterns, **storage_options)
        if model_path:
            model.save(model_path)
    return model


def store_weights_file(
    weights_path: str, model_path: Path | None, update: str | None, ties: str | None
) -> Model:
    """Build the network that `weights_path` defines, and save it if there is a `model_path`.

    `update` and `ties` override the file's defaults unless they are None.
    """
    model = read_weights(weights_path).replace_defaults(update, ties)
    if model_path:
        model.save(model_path)
    return model


def store_labeled_images(
    inputs: Sequence[str],
    truth: str,
    model_path: Path,
    *,
    add: bool = False,
    ink: str | None = None,
    progress: ProgressCallback | None = None,
) -> Record:
    """Fine-tune an OCR model on the images in `inputs`, whose texts are in the CSV file `truth`.

    The model is saved to `model_path`; with `add`, fine-tuning starts from the model that is there.
    The result is the document that `hopcli store --truth --json` prints.
    """
    base_model_path = model_path if add else None
    with atomic.lock_file(base_model_path):
        model: NumberModel = store(
            inputs, truth=truth, model=base_model_path, ink=ink, progress=progress
        )
        model.save(model_path)
    return Record(rule="dense", lines=model.fine_tuned_line_count, patterns=len(model.patterns))


def _read_targets(
    source: str,
    base_model: Model | None,
    shape: Shape | None,
    ink: str | None,
    select: Sequence[int] | None,
    seed: int,
) -> Patterns:
    """Read the targets in `source`, for the target layer of `base_model` if it has one."""
    try:
        if base_model and base_model.is_bidirectional:
            target_model = base_model.reversed()
            return target_model.read(source, shape=shape, ink=ink, select=select, seed=seed)
        return read(source, shape=shape, ink=ink, select=select, seed=seed)
    except HopcliError as error:
        raise HopcliError(str(error).replace("`shape", "`target_shape")) from None
