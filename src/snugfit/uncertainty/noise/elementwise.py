"""exp and log of the rule's large tables. A tape takes eight numbers at a time; NumPy, on most processors, one."""

from functools import cache

import numpy as np

from snugfit.arrays import Floats
from snugfit.expr.evaluate import evaluate
from snugfit.expr.flatten import tape_of
from snugfit.expr.graph import apply, symbol
from snugfit.kernels.opcodes import Tape

_NO_PARAMS = np.empty((1, 0))


def exp(table: Floats) -> Floats:
    return _mapped("exp", table)


def log(table: Floats) -> Floats:
    return _mapped("log", table)


def _mapped(operator: str, table: Floats) -> Floats:
    return evaluate(_tape(operator), _NO_PARAMS, table.reshape(1, 1, -1)).reshape(table.shape)


@cache
def _tape(operator: str) -> Tape:
    return tape_of(apply(operator, symbol("x")), (), ("x",))
