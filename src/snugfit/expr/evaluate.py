"""A tape's outputs as arrays."""

import numpy as np

from snugfit.arrays import Floats
from snugfit.kernels.opcodes import WIDTH, Tape
from snugfit.kernels.tape import tabulate


def evaluate(tape: Tape, params: Floats, x: Floats, n_outputs: int = 1) -> Floats:
    """The first outputs of a tape, (n_fits, n_outputs, n_points).

    params is (n_fits, n_params). x is (n_variables, n_points), or has a first axis of 1 or n_fits as well.
    """
    params = np.ascontiguousarray(params, dtype=np.float64)
    x = np.ascontiguousarray(x if x.ndim == 3 else x[None], dtype=np.float64)
    if params.shape[1] != tape.n_params or x.shape[:2] not in (
        (1, tape.n_variables),
        (len(params), tape.n_variables),
    ):
        raise ValueError(f"params of shape {params.shape} and x of shape {x.shape} do not suit this tape")
    out = np.empty((len(params), min(n_outputs, tape.outputs.size), x.shape[2]))
    tabulate(tape, params, x, np.empty(tape.size + WIDTH), out)
    return out
