"""Whether a covariance matrix is finite and symmetric, in one pass and with no copy."""

import math

from snugfit.kernels.compile import kernel
from snugfit.kernels.signatures import MatrixIn

# Rounding leaves a computed covariance asymmetric by far less than this, relative to its diagonal.
_ASYMMETRY = 1e-7
_BAND = 16  # Rows that are compared at once, so that their mirror image is read in whole cache lines.


@kernel
def first_unmatched(matrix: MatrixIn) -> int:
    """The flat index of the first cell on or above the diagonal that is not finite or not as its mirror; or -1."""
    n = matrix.shape[0]
    first = n * n
    for top in range(0, n, _BAND):
        for j in range(top, n):
            for i in range(top, min(top + _BAND, j + 1)):
                gap = matrix[i, j] - matrix[j, i]
                if gap != 0 and not abs(gap) / math.sqrt(matrix[i, i]) <= _ASYMMETRY * math.sqrt(matrix[j, j]):
                    first = min(first, i * n + j)
    return first if first < n * n else -1
