"""Compare the tours of `hopcli.tsp` with brute force and with 2-opt."""

import time
from functools import cache
from itertools import permutations

import numpy as np
from common import print_header, print_row

import hopcli

TWO_OPT_RESTARTS = 300


def compute_tour_lengths(distances, tours):
    """Return the length of each of the (..., N) `tours`, given the (N, N) `distances`."""
    return distances[tours, np.roll(tours, 1, axis=-1)].sum(axis=-1)


@cache
def enumerate_tours(city_count):
    """Return every tour that starts at city 0."""
    return np.array([(0, *others) for others in permutations(range(1, city_count))])


def optimize_tour(distances, tour):
    """Apply the best 2-opt move to `tour` in place until none shortens it, and return it."""
    while True:
        successors = np.roll(tour, -1)
        edge_lengths = distances[tour, successors]
        new_edge_lengths = distances[np.ix_(tour, tour)] + distances[np.ix_(successors, successors)]
        length_changes = np.triu(new_edge_lengths - edge_lengths - edge_lengths[:, None], 1)
        first, last = divmod(length_changes.argmin(), len(tour))
        if length_changes[first, last] > -1e-9:
            return tour
        tour[first + 1 : last + 1] = tour[first + 1 : last + 1][::-1]


def compute_reference_length(cities, use_brute_force, rng):
    """Return the shortest length found for the (N, 2) `cities` by brute force or by 2-opt."""
    distances = np.linalg.norm(cities[:, None] - cities, axis=2)
    if use_brute_force:
        tours = enumerate_tours(len(cities))
    else:
        starts = [rng.permutation(len(cities)) for _ in range(TWO_OPT_RESTARTS)]
        tours = np.array([optimize_tour(distances, tour) for tour in starts])
    return compute_tour_lengths(distances, tours).min()


def print_tour_table():
    """Print the excess length and the time of `hopcli.tsp` on uniformly random cities."""
    rng = np.random.default_rng(2)
    print_header("cities", "reference", "valid and within 2%", "mean excess", "seconds each")
    for city_count, problem_count, use_brute_force in ((10, 40, True), (30, 20, False)):
        excess_fractions = []
        total_seconds = 0
        for cities in rng.random((problem_count, city_count, 2)):
            reference_length = compute_reference_length(cities, use_brute_force, rng)
            start_time = time.perf_counter()
            length = hopcli.tsp(cities).length or np.inf
            total_seconds += time.perf_counter() - start_time
            excess_fractions.append(length / reference_length - 1)
        print_row(
            city_count,
            "brute force" if use_brute_force else f"the best of {TWO_OPT_RESTARTS} 2-opt runs",
            f"{sum(excess < 0.02 for excess in excess_fractions)} of {problem_count}",
            f"{np.mean(excess_fractions):.2%}",
            f"{total_seconds / problem_count:.1f}",
        )
