"""`hopcli.recall`: read inputs, route each to a model, and run every model on its batch."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from hopcli.api.batch_result import RoutingOdds
from hopcli.api.inputs import InputOptions, PatternSource
from hopcli.api.loading import ModelSource
from hopcli.api.model import Model
from hopcli.api.model_base import RUN_VALIDATORS
from hopcli.api.result import RecallResult
from hopcli.api.routing import Route, Router, select_router
from hopcli.core.arrays import Array, Shape
from hopcli.core.errors import emit_warning
from hopcli.core.records import MIN_CONFIDENCE, ProgressCallback
from hopcli.core.threads import limit_threads
from hopcli.core.validation import (
    INPUT_VALIDATORS,
    Validator,
    validate_arguments,
    validate_callable,
    validate_flag,
    validate_fraction,
    validate_job_count,
)
from hopcli.formats.raw import RawPatterns
from hopcli.formats.sources import ErrorHandler, report_errors

RECALL_VALIDATORS = frozendict[str, Validator](
    **INPUT_VALIDATORS,
    **RUN_VALIDATORS,
    reverse=validate_flag,
    trajectory=validate_flag,
    min_confidence=validate_fraction,
    jobs=validate_job_count,
    on_error=validate_callable,
    progress=validate_callable,
)


@validate_arguments(**RECALL_VALIDATORS)
def recall(
    *inputs: PatternSource,
    model: ModelSource | None = None,
    shape: Shape | None = None,
    ink: str | None = None,
    select: Sequence[int] | None = None,
    reverse: bool = False,
    trajectory: bool = False,
    update: str | None = None,
    ties: str | None = None,
    seed: int = 0,
    order: Sequence[int] | None = None,
    max_steps: int | None = None,
    temperature: float = 0.0,
    anneal: bool = False,
    gain: float | None = None,
    raw: bool = False,
    clamp: bool = False,
    orders: int | None = None,
    min_confidence: float = MIN_CONFIDENCE,
    jobs: int | None = None,
    on_error: ErrorHandler | None = None,
    progress: ProgressCallback | None = None,
) -> RecallResult:
    """Run a network from each input and identify its final state, as `hopcli recall` does.

    Args:
        *inputs: Anything that `hopcli.read` takes or returns.
        model: A Model, a model file or a built-in name. By default, an input that is probably
            the built-in font goes to "builtin:digits", and any other to "builtin:reader".
        shape: The (rows, columns) of one pattern in the inputs.
        ink: "dark" or "light": which pixels are the foreground. By default it is inferred.
        select: The indices of the patterns to use, counted from 0 across all inputs.
        reverse: Whether every probe is a target of a bidirectional `model`.
        trajectory: Whether to keep the state of every step, for `RecallResult.trajectory`.
        update: The update schedule: "steepest", "random", "sequential", "single", "sync" or
            "continuous". By default it is the model's.
        ties: On a zero field a neuron keeps its state ("keep") or turns on ("up"). By default it
            is the model's rule.
        seed: The seed of random update orders, of thermal noise and of "random:P" inputs.
        order: The neuron indices, counted from 0, in the order of a "sequential" pass.
        max_steps: The step limit. The default depends on `update`.
        temperature: The temperature of stochastic neurons; at 0 they are deterministic.
        anneal: Whether to cool from `temperature` to 0.
        gain: The slope of the sigmoid in the "continuous" update.
        raw: Whether to skip the input stage.
        clamp: Whether to hold the known pixels, so that only unknown ones change.
        orders: The number of random update orders to distribute the probes among. By default
            distinct probes share one.
        min_confidence: The confidence below which an answer is "ambiguous".
        jobs: The most threads that share a large batch. By default up to four are used.
        on_error: A function that gets the HopcliError of each bad file, while the other files run.
            By default the error is raised.
        progress: A function that is called with the work done and the total.

    Returns:
        The final state, label, outcome and confidence of each probe, in the order of the inputs.

    Example:
        >>> import hopcli
        >>> noisy = hopcli.corrupt("builtin:digits/7", noise=0.2, seed=1)
        >>> result = hopcli.recall(noisy)
        >>> result.labels, result.model
        (['7'], 'builtin:digits')
    """
    input_options = InputOptions.from_inputs(
        *inputs, shape=shape, ink=ink, select=select, seed=seed
    )
    hints, router = select_router(model, shape, reverse)
    files = input_options.read_raw(hints, on_error)
    routes_by_model, batch_indices = _route_files(files, router, ink, jobs, on_error)
    batches = []
    with limit_threads(jobs):
        for routed_model, routes in routes_by_model.items():
            probes = input_options.join_patterns([route.probes for route in routes])
            dynamics = routed_model.resolve_dynamics(
                update,
                ties=ties,
                seed=seed,
                order=order,
                max_steps=max_steps,
                temperature=temperature,
                anneal=anneal,
                gain=gain,
                raw=raw,
                clamp=clamp,
                orders=orders,
            )
            batch = routed_model.run_batch(probes, dynamics, trajectory, progress)
            odds = _join_routing_odds(routes)
            batches.append(
                replace(batch, min_confidence=min_confidence, jobs=jobs, routing_odds=odds)
            )
    if clamp and all(batch.probes.pixels.all() for batch in batches):
        emit_warning("No pixel is unknown, so with `clamp` no neuron can change.")
    return RecallResult(batches, batch_indices)


def _route_files(
    files: Iterable[RawPatterns],
    router: Router,
    ink: str | None,
    jobs: int | None,
    on_error: ErrorHandler | None,
) -> tuple[dict[Model, list[Route]], Array]:
    """Return the routes that `router` finds to each model, and each probe's (B,) model index."""
    routes_by_model: defaultdict[Model, list[Route]] = defaultdict(list)
    model_indices = [np.empty(0, np.intp)]  # an array for each file
    for raw in files:
        routes = []
        with report_errors(on_error), limit_threads(jobs):
            routes = list(router(raw, ink))
        if not routes:
            continue
        file_indices = np.zeros(len(raw), np.intp)
        for route in routes:
            routes_by_model[route.model].append(route)
            file_indices[route.rows] = list(routes_by_model).index(route.model)
        model_indices.append(file_indices)
    return routes_by_model, np.concatenate(model_indices)


def _join_routing_odds(routes: Sequence[Route]) -> RoutingOdds | None:
    """Concatenate the odds of the `routes` to one model, which all have them or all do not."""
    if odds := [route.odds for route in routes if route.odds is not None]:
        return RoutingOdds(*map(np.concatenate, zip(*odds, strict=True)))
    return None
