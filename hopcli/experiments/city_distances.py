"""Compute the distances between cities under each metric, and their positions on a map."""

import numpy as np

from hopcli.core.arrays import Array
from hopcli.formats.cities import Cities

GEOGRAPHIC_METRICS = ("GREAT_CIRCLE", "GEO")  # their distances are in km
EARTH_RADIUS_KM = 6_371
# The constants in TSPLIB's definition of GEO, on which its published tour lengths depend.
TSPLIB_EARTH_RADIUS_KM = 6_378.388
TSPLIB_PI = 3.141592


def compute_distances(cities: Cities) -> Array:
    """Return the (n, n) distances between `cities`. TSPLIB's metrics round each to an integer."""
    if cities.distances is not None:
        return cities.distances
    positions = compute_positions(cities)
    offsets = np.abs(positions[:, None] - positions).T
    match cities.metric:
        case "GREAT_CIRCLE":
            return EARTH_RADIUS_KM * _compute_central_angles(np.radians(positions))
        case "GEO":
            angles = _compute_central_angles(positions * TSPLIB_PI / 180)
            return np.floor(TSPLIB_EARTH_RADIUS_KM * angles + 1) - np.eye(len(positions))
        case "EUC_2D":
            return np.floor(np.hypot(*offsets) + 0.5)
        case "CEIL_2D":
            return np.ceil(np.hypot(*offsets))
        case "MAN_2D":
            return np.floor(offsets.sum(axis=0) + 0.5)
        case "MAX_2D":
            return np.floor(offsets.max(axis=0) + 0.5)
        case "ATT":
            return np.ceil(np.sqrt((offsets**2).sum(axis=0) / 10))
        case _:
            return np.hypot(*offsets)


def compute_positions(cities: Cities) -> Array:
    """Return the (n, 2) positions of `cities`: (x, y), or (longitude, latitude) in degrees.

    Cities that have only distances get the positions that classical multidimensional scaling finds.
    """
    if cities.metric == "GEO":  # latitude and longitude, each written as degrees.minutes
        minutes, degrees = np.modf(cities.coordinates[:, ::-1])
        return degrees + minutes * 100 / 60
    if cities.distances is None or len(cities.coordinates):
        return cities.coordinates
    centering = np.eye(len(cities.names)) - 1 / len(cities.names)
    eigenvalues, eigenvectors = np.linalg.eigh(-centering @ cities.distances**2 @ centering / 2)
    return eigenvectors[:, [-1, -2]] * np.sqrt(eigenvalues[[-1, -2]].clip(0))


def _compute_central_angles(positions: Array) -> Array:
    """Return the (n, n) angles between (n, 2) `positions`: longitude and latitude in radians."""
    longitude, latitude = positions.T
    cos_latitude = np.cos(latitude)
    unit_vectors = np.column_stack(
        [cos_latitude * np.cos(longitude), cos_latitude * np.sin(longitude), np.sin(latitude)]
    )
    chords = np.linalg.norm(unit_vectors[:, None] - unit_vectors, axis=2)
    return 2 * np.arcsin(np.minimum(chords / 2, 1))
