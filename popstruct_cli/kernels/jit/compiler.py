"""Turns a kernel into self-contained machine code. Imported only when the cache has none."""

import ctypes
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import register_jitable
from numba.np.arrayobj import populate_array

from popstruct_cli.kernels.jit import numba_target, simd_lowering  # noqa: F401  (it teaches numba the vector type)
from popstruct_cli.kernels.jit.machine import ENTRY_SYMBOL, FAILED, Signature, target_machine

BYTE, INT64 = ir.IntType(8), ir.IntType(64)
NDARRAY = ir.LiteralStructType(
    [ir.ArrayType(BYTE, object.__basicsize__), BYTE.as_pointer(), ir.IntType(32), INT64.as_pointer()]
)
"""How a PyArrayObject starts, in NumPy's stable ABI: Python's header, the data, the number of axes and the shape."""


def add_helper(function: Callable[..., Any], checked: bool) -> None:
    register_jitable(boundscheck=checked)(function)


def compile_kernel(function: Callable[..., Any], checked: bool, signature: Signature) -> bytes:
    """An object file whose one symbol takes NumPy's arrays as they are, which spares each call their unpacking."""
    machine = target_machine()
    lowered = numba_target.lower(function, checked, tuple(_numba_type(*argument) for argument in signature))
    module = llvm.parse_assembly(str(_entry(lowered)))
    for part in lowered.library.modules({}).values():
        module.link_in(part, preserve=True)
    for defined in *module.functions, *module.global_variables:
        if not defined.is_declaration and defined.name != ENTRY_SYMBOL:
            defined.linkage = "internal"
    _optimise(module, machine)

    process = ctypes.CDLL(None)
    for needed in module.functions:
        if needed.is_declaration and not needed.name.startswith("llvm.") and not hasattr(process, needed.name):
            raise TypeError(f"kernel {function.__name__} needs {needed.name} from numba's runtime")
    return bytes(machine.emit_object(module))


def _numba_type(dtype: str, dimensions: int) -> Any:
    element = numba.from_dtype(np.dtype(dtype))
    return numba.types.Array(element, dimensions, "C") if dimensions else element


def _optimise(module: Any, machine: Any) -> None:
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization, tuning.slp_vectorization = True, False
    builder = llvm.create_pass_builder(machine, tuning)
    builder.getModulePassManager().run(module, builder)


def _entry(lowered: Any) -> ir.Module:
    context, kernel = lowered.target_context, lowered.fndesc
    is_array = [isinstance(kind, numba.types.Array) for kind in kernel.argtypes]
    types = [
        NDARRAY.as_pointer() if array else context.get_value_type(kind)
        for kind, array in zip(kernel.argtypes, is_array, strict=True)
    ]
    module = context.create_module(ENTRY_SYMBOL)
    entry = ir.Function(module, ir.FunctionType(INT64, types), ENTRY_SYMBOL)
    builder = ir.IRBuilder(entry.append_basic_block())
    arguments = [
        _array(context, builder, kind, given) if array else given
        for kind, array, given in zip(kernel.argtypes, is_array, entry.args, strict=True)
    ]
    status, result = context.call_internal_no_propagate(builder, kernel, lowered.signature, arguments)
    returns = kernel.restype != numba.types.none
    result = context.cast(builder, result, kernel.restype, numba.int64) if returns else INT64(0)
    builder.ret(builder.select(status.is_error, INT64(FAILED), result))
    return module


def _array(context: Any, builder: Any, kind: Any, ndarray: Any) -> Any:
    """numba's view of NumPy's array."""
    _, data, _, shape = cgutils.unpack_tuple(builder, builder.load(ndarray), 4)
    extents = [builder.load(builder.gep(shape, [INT64(axis)])) for axis in range(kind.ndim)]
    strides = [INT64(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
    for extent in reversed(extents[1:]):
        strides.insert(0, builder.mul(strides[0], extent))
    array = context.make_array(kind)(context, builder)
    populate_array(array, builder.bitcast(data, array.data.type), extents, strides, strides[-1], meminfo=None)
    return array._getvalue()
