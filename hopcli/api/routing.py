"""Assign the patterns of each input file to the model that suits them."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from hopcli.api.batch_result import RoutingOdds
from hopcli.api.loading import ModelSource, resolve_model
from hopcli.api.model import Model
from hopcli.core.arrays import Array, Shape, map_chunks
from hopcli.core.errors import HopcliError
from hopcli.core.patterns import Patterns
from hopcli.corruption.input_stage import CorruptionEstimator
from hopcli.formats.model_file import DIGITS_MODEL, READER_MODEL
from hopcli.formats.raw import RawPatterns, ReadHints
from hopcli.imaging.pixel_grid import GridSampler
lazy from hopcli.api.reader import ReaderModel
lazy from hopcli.recognition.digit_views import normalize_views

# A 10x10 probe is certainly the built-in font if it is this many nats more likely as a corrupted
# copy of it than as any smooth glyph. Such a probe never waits for the recognizer. A thinner font
# looks like an erased or occluded copy, but hardly like a flipped one.
CERTAIN_LOG_RATIO = 25.0
CERTAIN_FLIPPED_LOG_RATIO = 12.0
# The DHNN runs unless the built-in font is less probable than this times the recognizer's squared
# confidence. It shows the trajectory, and a recognizer that is uncertain seldom knows better.
MIN_BUILTIN_PROBABILITY = 0.12
DIGIT_COUNT = 10


class Route(NamedTuple):
    """The probes of one file that go to one model."""

    model: Model
    probes: Patterns
    rows: Array  # their indices in the file
    odds: RoutingOdds | None = None  # if another model might have suited them


type Router = Callable[[RawPatterns, str | None], Iterator[Route]]  # takes a file and `ink`


def select_router(
    source: ModelSource | None, shape: Shape | None, reverse: bool
) -> tuple[ReadHints, Router]:
    """Return the read hints and the router for the model `source`, or for the built-in models."""
    if source is None:
        if reverse:
            raise HopcliError("`reverse` needs a `model` stored with `rule=bam`")
        hints = ReadHints(
            shape=shape or _load_builtin(DIGITS_MODEL).shape, allow_dataset_shape=shape is None
        )
        return hints, _route_to_builtin_models
    model = resolve_model(source)
    if reverse:
        model = model.reversed()
    elif model.is_bidirectional:
        hints = ReadHints(shape=shape or model.shape, alternate_shape=model.targets.shape)
        return hints, partial(_route_to_either_layer, model, model.reversed())
    return model.preprocessor.build_hints(shape), partial(_route_to_model, model)


def _route_to_model(
    model: Model, raw: RawPatterns, ink: str | None, row_mask: Array | None = None
) -> Iterator[Route]:
    """Route the patterns of `raw` to `model`: all of them, or those in `row_mask`."""
    rows = np.arange(len(raw)) if row_mask is None else np.flatnonzero(row_mask)
    if len(rows):
        selected = raw if len(rows) == len(raw) else raw.select_patterns(rows.tolist())
        yield Route(model, model.preprocessor.convert_patterns(selected, ink), rows)


def _route_to_either_layer(
    forward: Model, backward: Model, raw: RawPatterns, ink: str | None
) -> Iterator[Route]:
    """Route each probe to the layer with its shape or, if both have it, with the best match."""
    models = [model for model in (forward, backward) if _matches_shape(raw, model)] or [forward]
    correlations = []
    for model in models:
        probes = model.preprocessor.convert_patterns(raw, ink)
        correlations.append(model.patterns.compute_best_correlation(probes.states))
    best_indices = np.argmax(correlations, axis=0)
    for index, model in enumerate(models):
        yield from _route_to_model(model, raw, ink, best_indices == index)


def _route_to_builtin_models(raw: RawPatterns, ink: str | None) -> Iterator[Route]:
    """Route a probe to the DHNN if it is probably the built-in font, and else to the recognizer."""
    digits_model = _load_builtin(DIGITS_MODEL)
    is_builtin = np.zeros(len(raw), bool)
    if _matches_shape(raw, digits_model):
        probes = digits_model.preprocessor.convert_patterns(raw, ink)
        odds = _estimate_builtin_font(probes)
        digit_probabilities = odds.other_class_probabilities
        confidences = np.maximum(
            digit_probabilities.max(axis=1), 1 - digit_probabilities.sum(axis=1)
        )
        is_builtin = odds.probabilities > MIN_BUILTIN_PROBABILITY * confidences**2
        if len(rows := np.flatnonzero(is_builtin)):
            selected = probes if is_builtin.all() else probes[rows]
            yield Route(digits_model, selected, rows, RoutingOdds(*(field[rows] for field in odds)))
    if not is_builtin.all():
        # The recognizer also knows the built-in font, so its confidence covers this choice.
        yield from _route_to_model(_load_builtin(READER_MODEL), raw, ink, ~is_builtin)


def _estimate_builtin_font(probes: Patterns) -> RoutingOdds:
    """Return how probably the 10x10 `probes` are the built-in font, and their digits otherwise."""
    log_ratios, is_flipped = _build_copy_estimator().compare_with_smooth_glyph(probes.probes)
    is_certain = log_ratios > np.where(is_flipped, CERTAIN_FLIPPED_LOG_RATIO, CERTAIN_LOG_RATIO)
    odds = RoutingOdds(np.ones(len(probes)), np.zeros((len(probes), DIGIT_COUNT), np.float32))
    if len(rows := np.flatnonzero(~is_certain)):
        reader = _load_builtin(READER_MODEL)
        assert isinstance(reader, ReaderModel)

        def extract_features(bitmaps: Array) -> Array:
            return reader.network.extract_features(
                normalize_views((bitmaps + 1) * np.float32(127.5))
            )

        features = map_chunks(extract_features, probes.pixels[rows], width=4_000)
        odds.probabilities[rows] = reader.network.estimate_builtin_font(features, log_ratios[rows])
        class_probabilities = reader.network.compute_class_probabilities(features)
        odds.other_class_probabilities[rows] = class_probabilities[:, :DIGIT_COUNT]
    return odds


def _matches_shape(raw: RawPatterns, model: Model) -> bool:
    """Return whether `raw` has the shape of `model`, or is an image of a grid with that shape."""
    if raw.kind == "image":
        return GridSampler(raw.values[0]).matches_grid(model.shape)
    return raw.shape == model.shape


@cache
def _load_builtin(name: str) -> Model:
    return resolve_model(name)


@cache
def _build_copy_estimator() -> CorruptionEstimator:
    digits = _load_builtin(DIGITS_MODEL).patterns
    return CorruptionEstimator(digits, digits.classes)
