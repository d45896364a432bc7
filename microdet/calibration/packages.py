"""Chip packages by imperial code, and whether measured parts still have their sizes."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from microdet.errors import ConfigError

PACKAGES_UM: dict[str, tuple[float, float]] = {
    "008004": (250, 125),
    "01005": (400, 200),
    "0201": (600, 300),
    "0402": (1000, 500),
    "0603": (1600, 800),
    "0805": (2000, 1250),
    "1206": (3200, 1600),
    "1210": (3200, 2500),
    "1812": (4500, 3200),
    "2010": (5000, 2500),
    "2512": (6300, 3200),
}
"""Nominal length and width."""

LENGTH_TOLERANCE = 0.12
"""For one part: makers allow about a tenth, and the measurement adds to it."""
MEDIAN_TOLERANCE = 0.08
"""For the median of three or more parts, in which most of that scatter is gone."""


def package_sizes_um(packages: Iterable[str]) -> NDArray[np.floating]:
    """(N, 2) lengths and widths. Refuses an unknown code."""
    try:
        return np.array([PACKAGES_UM[code] for code in packages], float).reshape(-1, 2)
    except KeyError as error:
        known = ", ".join(PACKAGES_UM)
        raise ConfigError(f"unknown package {error}; use the imperial codes {known}") from error


def _length_errors(lengths_um: ArrayLike, packages: Iterable[str]) -> NDArray[np.floating]:
    """Each length's relative difference from the nearest package; zero if there is no package.

    Widths do not count: a part that lies on its side shows its height instead.
    """
    lengths, nominal = np.asarray(lengths_um, float).reshape(-1, 1), package_sizes_um(packages)[:, 0]
    return np.abs(lengths / nominal - 1).min(axis=1) if len(nominal) else np.zeros(len(lengths))


def fits_a_package(lengths_um: ArrayLike, packages: Iterable[str]) -> NDArray[np.bool_]:
    """For each part, whether it is as long as one of the packages."""
    return _length_errors(lengths_um, packages) <= LENGTH_TOLERANCE


def sizes_match(lengths_um: ArrayLike, packages: Iterable[str]) -> bool:
    """False if most parts fit no package, as after a turn of the zoom knob. Pass only whole parts."""
    errors = _length_errors(lengths_um, packages)
    tolerance = MEDIAN_TOLERANCE if len(errors) >= 3 else LENGTH_TOLERANCE
    return bool(2 * np.sum(errors <= tolerance) >= len(errors))
