"""The format of a tape: a formula as a list of instructions on blocks of points."""

from typing import NamedTuple

from snugfit.kernels.signatures import IntMatrix, IntVector, Vector

WIDTH = 8  # Values in one set of lanes: a cache line.
BLOCK = 128  # Points in a block: 30 registers of them fit the smallest first-level caches.
PITCH = BLOCK + WIDTH  # Registers lie a line more than a block apart, to spread over the cache's sets.

# Operations that take about a cycle.
ADD, SUB, MUL, DIV, MULADD, CHAIN, CHAIN3 = range(7)
NEG, ABS, SIGN, FLOOR, SQRT, MIN, MAX, LESS, LESS_EQUAL, EQUAL, WHERE = range(7, 18)
# Functions that run on lanes.
EXP, LOG, EXPM1, LOG1P, SINH, COSH, TANH, ATAN, ERFCX = range(18, 27)
# These also write a twin to their last register: the logarithm of a power's base, or the other of a pair.
POW, SIN, COS, ERF, ERFC, FADDEEVA_REAL, FADDEEVA_IMAG = range(27, 34)
# Functions that the C library computes one point at a time.
ASIN, ACOS, ASINH, ACOSH, ATANH, ATAN2 = range(34, 40)


class Tape(NamedTuple):
    """A formula's value and derivatives, flattened.

    A register is an offset into scratch. Those below `first_varying` are uniform: they hold one set of
    lanes, the same for every point. They begin with the parameters, then the constants. The others hold
    a block of points, and begin with the variables.
    """

    code: IntMatrix  # A row is an opcode, the register it writes, the three it may read, and their strides.
    constants: Vector
    outputs: IntVector  # Registers of the value, its derivative by each parameter, then by each variable.
    n_params: int
    n_variables: int
    n_uniform: int  # The first rows of code depend on no variable, and run once for a set of parameters.
    n_leading: int  # Up to this row, the code gives the value and any derivatives by the variables.
    first_varying: int
    size: int  # Floats of scratch that the registers take.
