"""All that a simple function's trace can depend on, so that it need not be traced again while that is unchanged.

A simple function runs straight through and stores nothing. Beside its arguments it reads only numbers, NumPy's
functions and other simple functions. Whatever is not known to be harmless counts against it.
"""

import dis
from collections.abc import Hashable, Iterator
from functools import lru_cache
from itertools import count
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from snugfit.expr.trace.rules import RULES

# The beginnings of the names of instructions that touch only the function's own stack and local names.
_HARMLESS = (
    *("BINARY_", "BUILD_LIST", "BUILD_SLICE", "BUILD_TUPLE", "COMPARE_OP", "COPY", "KW_NAMES", "LOAD_CONST"),
    *("LOAD_FAST", "LOAD_SMALL_INT", "NOP", "PRECALL", "PUSH_NULL", "RESUME", "RETURN_VALUE", "STORE_FAST"),
    *("SWAP", "UNARY_", "UNPACK_SEQUENCE", "CALL"),
)
_OF_NUMPY = (np.ufunc, type(np.where))
_MOST_DEPTH = 3  # Of functions that call each other.

# A global's name or a place in the closure, and the attributes that are taken from it in turn.
_Read = tuple[str | int, list[str]]


def fingerprint(function: Any, depth: int = 0) -> Hashable | None:
    """The code and the present value of all that it reads, or None unless the function is simple."""
    if type(function) is not FunctionType or function.__kwdefaults__ or depth > _MOST_DEPTH:
        return None
    code, cells, marks = function.__code__, function.__closure__ or (), []
    # Reading the code takes longer than a trace, so a function that is used once is spared it.
    if not (next(_sightings(code)) or depth) or (reads := _reads(code)) is None:
        return None
    values = [*function.__defaults__] if function.__defaults__ else []
    for source, attributes in reads:
        try:
            value = function.__globals__.get(source) if isinstance(source, str) else cells[source].cell_contents
        except ValueError:  # The cell is empty.
            return None
        for name in attributes:
            value = value.__dict__.get(name) if type(value) is ModuleType else None
        values.append(value)
    for value in values:
        kind = type(value)
        if kind is float or kind is np.float64:
            value = value.hex()
        elif not (kind is int or (kind in _OF_NUMPY and value.__name__ in RULES)):
            value = fingerprint(value, depth + 1)
        if value is None:
            return None
        marks.append(value)
    return code, *marks


@lru_cache(maxsize=256)
def _sightings(code: CodeType) -> Iterator[int]:
    return count()


@lru_cache(maxsize=256)
def _reads(code: CodeType) -> list[_Read] | None:
    """What the code reads from outside, or None if it does anything else that is not harmless."""
    reads: list[_Read] = []
    is_reading = False
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
            reads.append((step.argval if step.opname == "LOAD_GLOBAL" else code.co_freevars.index(step.argval), []))
        elif is_reading and step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            reads[-1][1].append(step.argval)
        elif not step.opname.startswith(_HARMLESS):
            return None
        is_reading = not step.opname.startswith(_HARMLESS)
    return reads
