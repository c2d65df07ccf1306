"""The sliding of `shifts`, for a function that Python calls on the whole of x between one slide and the next.

Each block of points keeps its registers in a row of `scratch`. The tape has no code: it only says where x, the value
and the slopes lie.
"""

import math

import numpy as np

from snugfit.kernels import shifts
from snugfit.kernels.compile import kernel
from snugfit.kernels.opcodes import BLOCK, PITCH, Tape
from snugfit.kernels.signatures import Matrix, MatrixIn, VectorIn
from snugfit.kernels.tape import stage, unstage


def room_to_slide(n_variables: int, n_points: int) -> tuple[Tape, Matrix]:
    """The tape and the scratch."""
    outputs = PITCH * np.arange(n_variables, 2 * n_variables + 1)
    size = int(outputs[-1]) + PITCH
    tape = Tape(np.empty((0, 8), dtype=np.int64), np.empty(0), outputs, 0, n_variables, 0, 0, 0, size)
    width = size + 2 * PITCH + shifts.SHARED + n_variables * shifts.PER_VARIABLE
    return tape, np.empty((math.ceil(n_points / BLOCK), width))


@kernel
def slide_called(
    tape: Tape,
    values: VectorIn,
    slopes: MatrixIn,
    x_sigma: MatrixIn,
    attempt: int,
    is_settled: bool,
    tolerance: float,
    scratch: Matrix,
    x: Matrix,
    y_and_sigma: Matrix,
) -> bool:
    """Move x on, given the function's values and slopes there; False if that was the last move.

    Once x `is_settled`, make `y_and_sigma` those of ordinary rows instead.
    """
    ys, sigmas, area, n_points, moving = tape.size, tape.size + PITCH, tape.size + 2 * PITCH, values.size, False
    for at in range(0, n_points, BLOCK):
        s, count = scratch[at // BLOCK], min(BLOCK, n_points - at)
        stage(values, at, count, s, tape.outputs[0], 1.0)
        for k in range(tape.n_variables):
            stage(slopes[k], at, count, s, tape.outputs[1 + k], 0.0)
        if not attempt:
            stage(y_and_sigma[0], at, count, s, ys, math.nan)
            stage(y_and_sigma[1], at, count, s, sigmas, 1.0)
            for k in range(tape.n_variables):
                stage(x[k], at, count, s, k * PITCH, 1.0)
                stage(x_sigma[k], at, count, s, area + shifts.SHARED + k * shifts.PER_VARIABLE + shifts.X_SIGMA, 1.0)
            shifts.prepare(tape, sigmas, area, count, s)
        if is_settled:
            shifts.as_ordinary_rows(tape, ys, sigmas, area, count, s)
            unstage(s, ys, -1, count, y_and_sigma[0], at)
            unstage(s, sigmas, -1, count, y_and_sigma[1], at)
            continue
        moving |= shifts.slide(tape, ys, area, count, attempt, tolerance, s)
        for k in range(tape.n_variables):
            unstage(s, k * PITCH, -1, count, x[k], at)
    return moving
