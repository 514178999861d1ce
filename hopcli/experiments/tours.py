"""Solve the traveling salesman problem by many restarts of the Hopfield–Tank network."""

from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from matplotlib.axes import Axes

from hopcli.core.arrays import Array, RandomStream
from hopcli.core.records import ProgressCallback, Record, Result
from hopcli.core.validation import (
    validate_arguments,
    validate_callable,
    validate_count,
    validate_integer,
)
from hopcli.experiments.city_distances import (
    GEOGRAPHIC_METRICS,
    compute_distances,
    compute_positions,
)
from hopcli.experiments.hopfield_tank import run_annealing
from hopcli.formats.cities import load_cities
lazy from hopcli.charts import plots

BATCH_NEURONS = 40_000  # restarts run as a batch of this many neurons, which fits the CPU cache
MIN_BATCH_SIZE = 16
DEFAULT_TOTAL_NEURONS = 100_000  # over all restarts, which sets their default number
MIN_DEFAULT_RESTARTS = 16
MAX_DEFAULT_RESTARTS = 512
PENALTY_SCALES = (1, 2, 4)  # tried in order, until a restart of the batch ends on a valid tour


class Tour(Result):
    """The result of `tsp`: the keys of the command's JSON, and the cities' `coordinates`."""

    coordinates: Array  # (cities, 2)

    @property
    def rows(self) -> list[Record]:
        """A row for each stop, in the order of the tour."""
        return [
            Record(
                city=index,
                name=self.names[index],
                x=float(self.coordinates[index, 0]),
                y=float(self.coordinates[index, 1]),
            )
            for index in self.tour or ()
        ]

    def describe_length(self) -> str:
        """Return a phrase such as "length 12 km". An integer length is exact, as in TSPLIB."""
        if not self.tour:
            return "no valid tour"
        length = format(self.length, ".15g" if self.length.is_integer() else ".6g")
        return f"length {length}{' km' if self.on_earth else ''}"

    def __repr__(self) -> str:
        return f"<tour of {len(self.names)} cities, {self.describe_length()}>"

    def plot(self, ax: Any = None) -> Axes:
        """Plot the cities and the route on `ax`, and return matplotlib's axes."""
        return plots.plot_tour(ax, self)


@validate_arguments(restarts=validate_count, seed=validate_integer, progress=validate_callable)
def tsp(
    cities: str | PathLike[str] | ArrayLike,
    restarts: int | None = None,
    seed: int = 0,
    *,
    progress: ProgressCallback | None = None,
) -> Tour:
    """Find a short closed tour with a Hopfield–Tank network.

    This is `hopcli tsp`. The tour is the shortest that any restart reached, with no local search
    or repair afterwards.

    Args:
        cities: The path of a table of cities or a TSPLIB file, or (n, 2) coordinates. A TSPLIB
            file is measured by its own EDGE_WEIGHT_TYPE.
        restarts: The number of runs from random states. The default is 512, and fewer for more
            than 13 cities.
        seed: The seed of the initial states, the penalties and the noise.
        progress: Called with the completed and total restart counts after each batch.

    Returns:
        A result with `tour` (the city indices, starting at city 0) and its `length`, both None if
        no restart ended on a valid tour. It also has `valid_share` (the fraction of restarts that
        did), `names`, `on_earth` (whether `length` is in km along great circles), `restarts` and
        `seed`.

    Example:
        >>> import hopcli
        >>> hopcli.tsp([[0, 0], [3, 0], [3, 4], [0, 4]], restarts=16).length
        14.0
    """
    problem = load_cities(cities)
    distances = compute_distances(problem)
    neuron_count = len(distances) ** 2
    if restarts is None:
        restarts = DEFAULT_TOTAL_NEURONS // neuron_count
        restarts = min(max(restarts, MIN_DEFAULT_RESTARTS), MAX_DEFAULT_RESTARTS)
    batch_size = max(BATCH_NEURONS // neuron_count, MIN_BATCH_SIZE)
    batches = []
    for start in range(0, restarts, batch_size):
        stop = min(start + batch_size, restarts)
        rng = RandomStream.THERMAL.create_rng(seed, start)
        batches.append(_find_valid_tours(distances, stop - start, rng))
        if progress:
            progress(stop, restarts)

    tours = np.concatenate(batches)
    best_tour = best_length = None
    if len(tours):
        lengths = distances[tours, np.roll(tours, 1, axis=1)].sum(axis=1)
        shortest = tours[lengths.argmin()]
        best_tour = np.roll(shortest, -shortest.argmin()).tolist()
        best_length = float(lengths.min())
    result = Tour(
        tour=best_tour,
        length=best_length,
        valid_share=len(tours) / restarts,
        names=problem.names,
        on_earth=problem.metric in GEOGRAPHIC_METRICS,
        restarts=restarts,
        seed=seed,
    )
    result.coordinates = compute_positions(problem)
    return result


def _find_valid_tours(distances: Array, restart_count: int, rng: np.random.Generator) -> Array:
    """Return the valid tours of one batch, which is rerun with higher penalties if it has none."""
    for penalty_scale in PENALTY_SCALES:
        tours = run_annealing(distances, restart_count, rng, penalty_scale)
        if len(tours):
            break
    return tours
