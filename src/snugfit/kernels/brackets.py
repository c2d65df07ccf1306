"""Brackets round the turns of a curve of one variable, and round the places where it takes given values."""

from snugfit.kernels.compile import kernel
from snugfit.kernels.opcodes import Tape
from snugfit.kernels.signatures import Cube, IntMatrix, Matrix, MatrixIn, Vector, VectorIn
from snugfit.kernels.tape import tabulate

# A bracket is a row. The function less TARGET is MISS at INNER, which is at most zero, and more or NaN at OUTER.
# AT_INNER and AT_OUTER are those values as the method has damped them, and a gap of ENOUGH needs no narrowing.
# A bracket of a root also has the PLACE of its target among the others, and the miss that is ALLOWED.
INNER, OUTER, TARGET, MISS, AT_INNER, AT_OUTER, ENOUGH, WAS_LOW, PLACE, ALLOWED = range(N_FIELDS := 10)
_MOST_ROUNDS = 200
_EPSILON, _TINY = 2.0**-52, 2.0**-1022


@kernel
def find_turns(values: VectorIn, out: IntMatrix) -> int:
    """List the indices before and after each turn of finite values, and count them. Rounding makes no turn."""
    count, last, was_rising = 0, -1, False
    for i in range(values.size - 1):
        step = values[i + 1] - values[i]
        if abs(step) > 8 * _EPSILON * (abs(values[i + 1]) + _TINY):
            if (step > 0) != was_rising and last >= 0:
                out[count, 0], out[count, 1] = last, i + 1
                count += 1
            last, was_rising = i, step > 0
    return count


@kernel
def enclose(x: VectorIn, values: VectorIn, targets: VectorIn, out: Matrix) -> int:
    """Fill a row of zeros with the bracket of each target that a monotonic run reaches, and count them."""
    count, last = 0, values.size - 1
    for place in range(targets.size):
        target = targets[place]
        below, above = (last, 0) if values[last] < values[0] else (0, last)
        if not values[below] <= target <= values[above]:
            continue
        while abs(above - below) > 1:
            middle = (below + above) // 2
            below, above = (middle, above) if values[middle] < target else (below, middle)
        row, inner = out[count], above if values[above] == target else below
        row[INNER], row[OUTER], row[TARGET], row[PLACE] = x[inner], x[above], target, place
        row[MISS] = row[AT_INNER] = values[inner] - target
        row[AT_OUTER] = values[above] - target
        # A pole or a jump passes a value without taking it.
        row[ALLOWED] = 1e-3 * abs(values[above] - values[below]) + 1e-12 * abs(target)
        count += 1
    return count


@kernel
def narrow(brackets: Matrix, n_rounds: int, trials: Vector, values: VectorIn) -> bool:
    """Take in the values at the last round's trials, and write the next; False if no more are needed.

    It is the Illinois method with a halving every fourth round.
    """
    is_active = False
    for i in range(trials.size):
        row = brackets[i]
        if n_rounds:
            value = values[i] - row[TARGET]
            is_low = value <= 0
            damping = 0.5 if n_rounds > 1 and is_low == (row[WAS_LOW] > 0) else 1.0
            if is_low:
                row[INNER], row[MISS], row[AT_INNER], row[AT_OUTER] = trials[i], value, value, row[AT_OUTER] * damping
            else:
                row[OUTER], row[AT_OUTER], row[AT_INNER] = trials[i], value, row[AT_INNER] * damping
            row[WAS_LOW] = is_low
        a, b = row[INNER], row[OUTER]
        least = max(row[ENOUGH], 3 * _EPSILON * max(abs(a), abs(b), _TINY)) / abs(b - a)
        trials[i] = a
        if least < 1 and row[AT_INNER] < 0:
            share = row[AT_INNER] / (row[AT_INNER] - row[AT_OUTER])
            share = min(max(share, least / 2), 1 - least / 2) if share > 0 and n_rounds % 4 != 3 else 0.5
            trials[i], is_active = a + share * (b - a), True
    return is_active and n_rounds < _MOST_ROUNDS


@kernel
def narrow_on_tape(tape: Tape, params: MatrixIn, brackets: Matrix, scratch: Vector, work: Cube) -> None:
    """Narrow brackets to the end on a tape of one variable. `work` is scratch, (2, 1, n_brackets)."""
    n_rounds = 0
    while narrow(brackets, n_rounds, work[0, 0], work[1, 0]):
        tabulate(tape, params, work[:1], scratch, work[1:])
        n_rounds += 1
