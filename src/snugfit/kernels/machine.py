"""Levenberg-Marquardt as a state machine: it names a trial point, and is told the cost and factor there.

Whoever drives it calls `begin`, then evaluates the trial row into the trial factor and calls `advance`
until that returns True. It stops on the distance to the minimum in standard errors, which has no units. Near
the minimum the cost no longer changes, so the last steps are judged by whether that distance shrinks.
"""

import math

from snugfit.kernels.compile import inlined, inlined_kernel, kernel
from snugfit.kernels.factor import norm
from snugfit.kernels.losses import TRACE_COUNT, robust_scatter, robust_sums
from snugfit.kernels.region import GOOD, POOR, rescale_region, resize_region
from snugfit.kernels.signatures import Cube, IntVectorIn, Matrix, Vector, VectorIn
from snugfit.kernels.stages import clears_dust, next_stage, retreats
from snugfit.kernels.state import (
    BEST,
    CONVERGED,
    EPSILON,
    ERROR,
    EXHAUSTED,
    LOWER,
    NORM,
    NOT_FINITE,
    PINNED,
    POISSON,
    PROPOSAL,
    RANK_IN_DOUBT,
    RUNNING,
    SCALE,
    SPARE,
    SQUARES,
    STALLED,
    STEP,
    TOO_FEW_POINTS,
    TRIAL,
    UPPER,
    Machine,
    Method,
    Outcomes,
    Record,
)
from snugfit.kernels.step import inverse_square, propose, solve_pinned

_MOST_CORRECTIONS = 4  # Each mends up to 16 orders of magnitude in a linear parameter.
_MOST_RESTARTS = 2
_NEAR, _NEAR_A_CORNER = 0.01, 3.0  # Standard errors within which a fit that can go no further has arrived.
_CRAWLED_NEAR = 1e-5  # The same for one that is still creeping when its evaluations run out.
_CAUTION = 8.0  # The next step is taken to shrink this many times less than the last did.
_FASTEST_RATE, _SLOWEST_RATE = 0.04, 0.97
_TIGHT = 1e-6  # A tolerance, in standard errors.
_SMALL_STEP = 3e-4  # The share of a parameter by which the last, unchecked step may change it.


@kernel
def begin(
    method: Method,
    free: IntVectorIn,
    start: VectorIn,
    lower: VectorIn,
    upper: VectorIn,
    machine: Machine,
    outcomes: Outcomes,
    fit: int,
) -> None:
    """Make the start, moved inside the bounds, the first trial."""
    memory, out, v = machine.memory[0], outcomes[fit], machine.vectors
    for j in range(free.size):
        low, high, value = lower[free[j]], upper[free[j]], start[free[j]]
        v[LOWER, j], v[UPPER, j], v[SCALE, j], v[ERROR, j] = low, high, 0.0, math.nan
        v[BEST, j] = v[TRIAL, j] = low if value < low else high if value > high else value
    memory.fresh, memory.radius, memory.reach = 1, 0.0, math.inf
    memory.n_corrections = memory.n_restarts = memory.n_rescales = 0
    memory.scale_settled = method.loss <= POISSON or method.scale > 0.0
    out.cost = out.ssr = out.scatter = out.inflation = math.nan
    out.scale = TRACE_COUNT if method.loss == POISSON else method.scale if method.scale > 0.0 else math.inf
    out.rank, out.n_evaluations = free.size, 0


@inlined
def _normalise(q: int, v: Matrix, f: Cube) -> bool:
    """Give the trial factor unit columns; False if it is not finite."""
    finite = True
    for j in range(q + 1):
        length = v[NORM + TRIAL, j] = norm(f, TRIAL * (q + 1) ** 2 + j, q + 1, j + 1)
        finite &= length < math.inf
        inverse = 1.0 if j == q or length == 0.0 else 1.0 / length
        for i in range(j + 1):
            f[TRIAL, i, j] *= inverse
    return finite


@inlined
def _corrects(method: Method, memory: Record, gain: float, cost: float, v: Matrix, f: Cube) -> bool:
    """Move the trial's linear parameters to their best values, if that is worth another evaluation."""
    n = method.n_linear
    if not 0 < n < v.shape[1] - 1 or memory.n_corrections == _MOST_CORRECTIONS:
        return False
    most = size = 0.0
    for j in range(n):
        most += f[TRIAL, j, v.shape[1] - 1] ** 2
        size += (v[TRIAL, j] * v[NORM + TRIAL, j]) ** 2
    if memory.fresh:
        needed = 0.25 * size
    elif memory.predicted > memory.noise and gain < GOOD * memory.predicted:
        needed = max(0.2 * (memory.predicted - gain), -gain - 1e-10 * cost)
    else:
        return False
    if not (most > needed and propose(TRIAL, n, math.inf, method.rank_tolerance, v, f)[0] > needed):
        return False
    for j in range(n):
        v[TRIAL, j] = v[PROPOSAL, j]
    memory.n_corrections += 1
    return True


@inlined
def _accept(q: int, memory: Record, cost: float, size: float, v: Matrix, f: Cube) -> None:
    """Make the trial the best point, and estimate the rounding errors there."""
    effect = math.sqrt(size)
    for j in range(q + 1):
        v[NORM + BEST, j] = v[NORM + TRIAL, j]
        for k in range(q + 1):
            f[BEST, j, k] = f[TRIAL, j, k]
    for j in range(q):
        v[BEST, j] = v[TRIAL, j]
        effect += abs(v[BEST, j]) * v[NORM + BEST, j]
    memory.rounding = EPSILON * effect
    memory.noise = 2.0 * memory.rounding * (v[NORM + BEST, q] + memory.rounding) + 32.0 * EPSILON * abs(cost)


@inlined
def _verdict(method: Method, memory: Record, out: Record, spent: bool, old_reach: float, v: Matrix) -> int:
    """Whether to stop, now that the next step is known. `spent` means that no step is left to try."""
    q = v.shape[1] - 1
    variance = v[NORM + BEST, q] ** 2 / max(out.n_points - q, 1)
    if method.loss == POISSON:
        variance = min(variance, 1.0)
    last = out.n_evaluations >= method.max_evaluations
    # Gauss-Newton steps shrink at a steady rate, which tells how far the minimum lies beyond the next one.
    rate = min(math.sqrt(memory.reach / old_reach), _SLOWEST_RATE) if 0.0 < old_reach < math.inf else 0.5
    allowed = method.tolerance**2 * variance
    arrived = memory.reach <= max(allowed * (0.5 * (1.0 - rate)) ** 2, 0.25 * memory.rounding**2)
    beyond = max(_CAUTION * rate, _FASTEST_RATE) ** 2 * memory.reach
    lands = method.loss == SQUARES and memory.damping == 0.0 and _CAUTION * rate < 1.0 and beyond <= allowed
    solved = arrived or (method.n_linear == q and (last or memory.predicted <= 0.01 * out.cost))
    # A last step is not evaluated. Across a corner it would leave the factor with the slopes of the other side,
    # so there it is taken only where a loose tolerance leaves digits to gain.
    may_step = not method.kinked or method.n_linear == q or (solved and method.tolerance > _TIGHT)
    small = (solved or lands) and method.loss != POISSON and may_step
    for j in range(method.n_linear, q if small else 0):
        small &= abs(v[PROPOSAL, j] - v[BEST, j]) <= _SMALL_STEP * abs(v[BEST, j])
    if solved or small:
        if small:
            for j in range(q):
                v[BEST, j] = v[PROPOSAL, j]
            out.cost, out.ssr = max(out.cost - memory.predicted, 0.0), max(out.ssr - memory.predicted, 0.0)
        return CONVERGED
    if spent or not memory.predicted > (memory.noise if memory.damping > 0.0 else -memory.noise):
        near = _NEAR_A_CORNER if method.kinked else _NEAR
        return CONVERGED if memory.reach <= max(near**2 * variance, 100.0 * memory.rounding**2) else STALLED
    if last:
        return CONVERGED if memory.reach <= _CRAWLED_NEAR**2 * variance else EXHAUSTED
    return RUNNING


@inlined
def _plan_step(method: Method, memory: Record, out: Record, polishing: bool, spent: bool, v: Matrix, f: Cube) -> None:
    """Propose the next step and set the status. A region that has shrunk to nothing gets a new start or two."""
    q, old_reach = v.shape[1] - 1, memory.reach
    while True:
        found = propose(BEST, q, memory.radius, method.rank_tolerance, v, f)
        memory.predicted, memory.reach, memory.length, memory.damping = found
        out.status = _verdict(method, memory, out, spent or (polishing and memory.reach >= old_reach), old_reach, v)
        if out.status != STALLED or polishing or spent or memory.n_restarts == _MOST_RESTARTS:
            break
        memory.n_restarts += 1
        rescale_region(method, q, memory, True, v, f)


@inlined
def _find_errors(rank_tolerance: float, q: int, out: Record, v: Matrix, f: Cube) -> None:
    """Standard errors for unit noise, with parameters on a bound held there."""
    for j in range(q):
        v[PINNED, j], v[STEP, j] = v[BEST, j] <= v[LOWER, j] or v[BEST, j] >= v[UPPER, j], 0.0
    solve_pinned(BEST, q, 0.0, rank_tolerance, v, f)
    out.inflation = 1.0
    for j in range(q):
        if v[LOWER, j] < v[BEST, j] < v[UPPER, j]:
            for k in range(j, q):
                v[SPARE, k] = k == j
            inflation = math.sqrt(inverse_square(j, q, v, f))
            v[ERROR, j] = inflation / v[NORM + BEST, j]
            out.inflation = math.inf if v[PINNED, j] else max(out.inflation, inflation)
        else:
            out.rank -= 1
    if out.status != CONVERGED or not out.inflation * rank_tolerance * q < 1.0:
        out.rank = RANK_IN_DOUBT


@inlined_kernel
def advance(
    method: Method,
    cost: float,
    ssr: float,
    n_used: int,
    size: float,
    residuals: Vector,
    count: int,
    machine: Machine,
    outcomes: Outcomes,
    fit: int,
) -> bool:
    """Take in what `measure` found at the trial, and name the next; True when the fit is over.

    A robust loss also needs the trial's `count` residuals, with room after them for whole lanes.
    The answer is left in the best point's row, and its errors for unit noise in the error row.
    """
    memory, out, v, f = machine.memory[0], outcomes[fit], machine.vectors, machine.factors
    q = v.shape[1] - 1
    out.n_evaluations += 1
    out.n_points = n_used
    usable = _normalise(q, v, f) and cost < math.inf
    if memory.fresh and not (usable and n_used >= method.least_points):
        out.status = TOO_FEW_POINTS if n_used < method.least_points else NOT_FINITE
        return True
    gain = out.cost - cost if usable else -math.inf
    if usable and _corrects(method, memory, gain, cost, v, f):
        return False
    if method.loss == POISSON and retreats(memory, out, gain, cost, v):
        return False
    shortened, memory.n_corrections = method.loss == POISSON and memory.n_corrections > 0, 0

    polishing = not memory.fresh and memory.predicted <= memory.noise
    accepted = memory.fresh or gain > (-4.0 * memory.noise if polishing else 1e-4 * memory.predicted)
    if not (memory.fresh or polishing or (shortened and gain > POOR * memory.predicted)):
        resize_region(memory, gain, out.cost)
    if accepted:
        _accept(q, memory, cost, size, v, f)
        rescale_region(method, q, memory, not memory.radius > 0.0, v, f)
        out.cost, out.ssr = cost, ssr
    stepped = accepted and not (memory.fresh and memory.n_rescales)
    spent, memory.fresh = not accepted and (polishing or not memory.length > 0.0), 0
    _plan_step(method, memory, out, polishing, spent, v, f)
    anew = usable and (
        next_stage(method, memory, out, stepped, residuals, count) or clears_dust(method, memory, out, v)
    )
    if anew or out.status == RUNNING:
        for j in range(q):
            v[TRIAL, j] = v[BEST if memory.fresh else PROPOSAL, j]
        return False
    out.scatter = out.ssr
    if method.loss > POISSON:
        out.scatter = robust_scatter(method.n_fitted, *robust_sums(method.loss, out.scale, count, residuals))
    _find_errors(method.rank_tolerance, q, out, v, f)
    return True


@kernel
def report(free: IntVectorIn, machine: Machine, fit: int, params: Matrix, errors: Matrix, factors: Cube) -> None:
    """Copy a finished fit's parameters, errors and factor to its place among the results."""
    v, q = machine.vectors, free.size
    for j in range(q):
        params[fit, free[j]], errors[fit, free[j]] = v[BEST, j], v[ERROR, j]
    for i in range(q + 1):
        for j in range(q + 1):
            factors[fit, i, j] = machine.factors[BEST, i, j] * (v[NORM + BEST, j] if j < q else 1.0)
