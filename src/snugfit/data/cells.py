"""Numbers from the text of cells."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snugfit.arrays import Floats


@dataclass(frozen=True)
class Spelling:
    """How a table writes its values."""

    missing: tuple[str, ...] | None = None
    dates: str | None = None


@dataclass(frozen=True, eq=False)
class Reading:
    """A column's values, with the sigma and unit that its cells carry."""

    values: NDArray[Any]
    sigma: Floats | None = None
    unit: str | None = None


def read_text(cells: Any) -> Reading:
    """The cells as numbers."""
    return Reading(np.array([float(cell or "nan") for cell in cells]))
