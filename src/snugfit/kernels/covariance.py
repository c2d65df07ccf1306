"""The covariance matrix straight from a factor, for callers to whom a few NumPy calls are too slow."""

from snugfit.kernels.compile import kernel
from snugfit.kernels.signatures import IntVectorIn, Matrix, MatrixIn


@kernel
def covariance(factor: MatrixIn, free: IntVectorIn, variance: float, root: Matrix, out: Matrix) -> None:
    """Write variance * inv(R'R) in the order of the parameters, all of them free. `root` is scratch like `out`."""
    q = free.size
    for j in range(q):
        for i in range(j, -1, -1):
            rest = 1.0 if i == j else 0.0
            for k in range(i + 1, j + 1):
                rest -= factor[i, k] * root[k, j]
            root[i, j] = rest / factor[i, i]
    for i in range(q):
        for j in range(i, q):
            total = 0.0
            for k in range(j, q):
                total += root[i, k] * variance * root[j, k]
            out[free[i], free[j]] = out[free[j], free[i]] = total
