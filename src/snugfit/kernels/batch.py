"""The compiled loop that drives the solver through a batch of fits, answering it from a tape."""

from snugfit.kernels.compile import kernel
from snugfit.kernels.machine import advance, begin, report
from snugfit.kernels.measure import measure
from snugfit.kernels.opcodes import Tape
from snugfit.kernels.signatures import Cube, CubeIn, IntVectorIn, Matrix, MatrixIn, Vector, VectorIn
from snugfit.kernels.state import TRIAL, Machine, Method, Outcomes

# After this many evaluations that needed the careful factor, see whether the fast one will do again.
CAREFUL_RUN = 8


@kernel
def solve_batch(
    tape: Tape,
    method: Method,
    free: IntVectorIn,
    lower: VectorIn,
    upper: VectorIn,
    x: CubeIn,
    y: MatrixIn,
    sigma: MatrixIn,
    x_sigma: CubeIn,
    curves: IntVectorIn,
    edges: IntVectorIn,
    machine: Machine,
    scratch: Vector,
    kept: Matrix,
    params: Matrix,
    errors: Matrix,
    factors: Cube,
    outcomes: Outcomes,
) -> None:
    """Fit from each row of params, in place. Empty `curves` and `edges` stand for None in `Problem`."""
    residuals = kept[0] if kept.shape[0] else scratch[:0]
    for fit in range(params.shape[0]):
        curve = curves[fit] if curves.size else fit
        first, last = (edges[curve], edges[curve + 1]) if edges.size else (0, y.shape[1])
        begin(method, free, params[fit], lower, upper, machine, outcomes, fit)
        careful = done = False
        while not done:
            for j in range(free.size):
                params[fit, free[j]] = machine.vectors[TRIAL, j]
            cost, ssr, n_used, size, careful = measure(
                tape, method, free, params[fit], x, y, sigma, x_sigma, curve, first, last, outcomes[fit].scale,
                careful and outcomes[fit].n_evaluations % CAREFUL_RUN != 0, scratch, kept, machine.factors[TRIAL],
            )  # fmt: skip
            done = advance(method, cost, ssr, n_used, size, residuals, last - first, machine, outcomes, fit)
        report(free, machine, fit, params, errors, factors)
