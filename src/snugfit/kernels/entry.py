"""The way from Python into a kernel, which checks each argument against the kernel's one signature.

Numba's dispatcher would first work out every argument's type, which takes longer than a small fit. The checks
here are compiled, and read the leading fields of NumPy's structs, which are fixed for all of NumPy 2.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.core.callwrapper import PyCallWrapper
from numba.np.numpy_support import as_dtype

_BYTE, _INT = ir.IntType(8), ir.IntType(32)
_POINTER, _HEAD = _BYTE.as_pointer(), ir.ArrayType(_BYTE, object.__basicsize__)
# PyArray_Descr as far as typeobj, kind, type and byteorder.
_DTYPE = ir.LiteralStructType([_HEAD, _POINTER, _BYTE, _BYTE, _BYTE])
# PyArrayObject as far as data, nd, dimensions, strides, base, descr and flags.
_ARRAY = ir.LiteralStructType([_HEAD, _POINTER, _INT, _POINTER, _POINTER, _POINTER, _DTYPE.as_pointer(), _INT])
_CONTIGUOUS, _WRITABLE = 0x1, 0x400
_SWAPPED = ord(">" if np.little_endian else "<")

# Cached code cannot hold an address, so it finds the array type by this name.
_ARRAY_TYPE = "snugfit_array_type"
binding.add_symbol(_ARRAY_TYPE, id(np.ndarray))


class Entry(PyCallWrapper):  # type: ignore[misc]
    """Numba's wrapper, which checks scalars and the size of an array's items, after checks of all the rest."""

    def build_wrapper(self, api: Any, builder: Any, closure: Any, args: Any, kws: Any) -> None:
        self.api, self.builder, self.refusal = api, builder, builder.append_basic_block("refusal")
        with builder.goto_block(self.refusal):
            api.err_set_string("PyExc_TypeError", f"the arguments do not match the signature of {self.fndesc.qualname}")
            builder.ret(api.get_null_object())
        self._check_tuple(args, self.fndesc.argtypes)
        super().build_wrapper(api, builder, closure, args, kws)

    def _require(self, value: Any, wanted: int, symbol: str = "==") -> None:
        passed = self.builder.append_basic_block("passed")
        self.builder.cbranch(self.builder.icmp_signed(symbol, value, value.type(wanted)), passed, self.refusal)
        self.builder.position_at_end(passed)

    def _check_tuple(self, given: Any, members: Any) -> None:
        self._require(self.api.tuple_size(given), len(members))
        for place, member in enumerate(members):
            if isinstance(member, types.Array):
                self._check_array(self.api.tuple_getitem(given, place), member)
            elif isinstance(member, types.BaseTuple):
                self._check_tuple(self.api.tuple_getitem(given, place), member)

    def _check_array(self, given: Any, wanted: Any) -> None:
        builder, shape = self.builder, ir.FunctionType(_INT, [given.type] * 2)
        is_instance = cgutils.get_or_insert_function(builder.module, shape, "PyObject_IsInstance")
        self._require(builder.call(is_instance, [given, self.api.get_c_object(_ARRAY_TYPE)]), 1)

        def field(struct: Any, place: int) -> Any:
            return builder.load(cgutils.gep_inbounds(builder, struct, 0, place))

        array, flags = builder.bitcast(given, _ARRAY.as_pointer()), _CONTIGUOUS | _WRITABLE * wanted.mutable
        self._require(field(array, 2), wanted.ndim)
        self._require(builder.and_(field(array, 7), _INT(flags)), flags)
        self._require(field(field(array, 6), 2), ord(as_dtype(wanted.dtype).kind))
        self._require(field(field(array, 6), 4), _SWAPPED, "!=")
