"""`hopcli.load`: build a model from a model file."""

from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Literal, overload

from hopcli.api.model import Model
from hopcli.core.errors import HopcliError, check_choice
from hopcli.core.validation import validate_arguments, validate_path
from hopcli.engine.networks.bidirectional import BidirectionalNetwork
from hopcli.engine.networks.dense import DenseNetwork
from hopcli.engine.networks.hopfield import HopfieldNetwork
from hopcli.engine.rules.registry import EXPLICIT_WEIGHTS_RULE, RULES
from hopcli.fitted import FIT_VERSION
from hopcli.fitted.network import FittedNetwork
from hopcli.formats import model_file
lazy from hopcli.api.reader import ReaderModel
lazy from hopcli.recognition.digit_network import DigitNetwork
lazy from hopcli.recognition.number_model import NumberModel

type ModelSource = Model | str | PathLike[str]

READER_KIND = "reader"  # DigitNetwork.kind, which is imported only for such a model
NETWORK_LOADERS = frozendict(
    {
        network.kind: network.from_archive
        for network in (HopfieldNetwork, BidirectionalNetwork, DenseNetwork, FittedNetwork)
    }
)


@overload
def load(path: Literal["builtin:digits", "builtin:reader"]) -> Model: ...
@overload
def load(path: Literal["builtin:numbers"]) -> NumberModel: ...
@overload
def load(path: str | PathLike[str]) -> Model | NumberModel: ...
@validate_arguments(path=validate_path)
def load(path: str | PathLike[str]) -> Model | NumberModel:
    """Load a saved or built-in model.

    Args:
        path: A model file, or "builtin:digits", "builtin:reader" or "builtin:numbers".

    Returns:
        A Model, or a model for `hopcli.ocr` if the file holds one, as "builtin:numbers" does.

    Example:
        >>> import hopcli
        >>> hopcli.load("builtin:digits")
        <robust model of 10 10x10 patterns>
    """
    name = str(path)

    def build_any_model(archive: model_file.ModelArchive) -> Model | NumberModel:
        if archive.is_number_model:
            return NumberModel.from_archive(name, archive)
        return _build_model(name, archive)

    return model_file.read_model(name, build_any_model)


def resolve_model(source: ModelSource) -> Model:
    """Return `source` if it is a Model, or else load it. A model for `ocr` is an error."""
    if isinstance(source, Model):
        return source
    name = validate_path("model", source)
    return model_file.read_model(name, partial(_build_model, name))


def _build_model(name: str, archive: model_file.ModelArchive) -> Model:
    """Validate the header of `archive`, and build the Model `name` from it."""
    header = archive.header
    if archive.is_number_model:
        raise model_file.ModelKindError(
            "this model reads multi-digit numbers; use it with `hopcli ocr`, or with `truth`"
        )
    if header["kind"] == READER_KIND:
        network = DigitNetwork.from_archive(header, archive.get_array, *archive.layers)
        return ReaderModel.from_network(network, name)
    check_choice("rule", header["rule"], [*RULES, EXPLICIT_WEIGHTS_RULE.name])
    if header.get("own_rule") in RULES:
        raise HopcliError("its custom rule has the name of a built-in rule")
    check_choice("kind of network", header["kind"], NETWORK_LOADERS)
    if header["fit"] not in (None, FIT_VERSION):
        raise HopcliError(f"its images were fitted by method {header['fit']}")
    layers = [replace(archive.layers[0], fitted=bool(header["fit"])), *archive.layers[1:]]
    if len(layers[0]) != len(layers[-1]):
        raise HopcliError("its patterns and targets differ in number")
    model = Model(
        rule=str(header.get("own_rule", header["rule"])),
        network=NETWORK_LOADERS[header["kind"]](header, archive.get_array, *layers),
        patterns=layers[0],
        targets=layers[-1],
        keep_diagonal=bool(header["keep_diagonal"]),
        name=name,
        input_stage=bool(header["input_stage"]),
    )
    return model.replace_defaults(header["update"], header["ties"])
