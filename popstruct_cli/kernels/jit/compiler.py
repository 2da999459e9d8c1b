"""Turns a kernel into self-contained machine code. Imported only when the cache has none."""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from llvmlite import ir
from numba.extending import register_jitable
from numba.np.arrayobj import populate_array

from popstruct_cli.kernels.jit import numba_target, simd_lowering  # noqa: F401  (it teaches numba the vector type)


def add_helper(function: Callable[..., Any], checked: bool) -> None:
    register_jitable(boundscheck=checked)(function)


def compile_kernel(
    function: Callable[..., Any], checked: bool, signature: Sequence[tuple[str, int]], symbol: str, machine: Any
) -> bytes:
    """An object file whose one symbol takes each array as a pointer followed by its shape."""
    lowered = numba_target.lower(function, checked, tuple(_numba_type(*argument) for argument in signature))
    module = llvm.parse_assembly(str(_entry(lowered, symbol)))
    for part in lowered.library.modules({}).values():
        module.link_in(part, preserve=True)
    for defined in *module.functions, *module.global_variables:
        if not defined.is_declaration and defined.name != symbol:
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


def _entry(lowered: Any, symbol: str) -> ir.Module:
    """A function in numba's calling convention that builds the arrays and calls the kernel."""
    context, kernel = lowered.target_context, lowered.fndesc
    flat: list[Any] = []
    for kind in kernel.argtypes:
        is_array = isinstance(kind, numba.types.Array)
        flat += [numba.types.CPointer(kind.dtype)] + [numba.int64] * kind.ndim if is_array else [kind]
    module = context.create_module(symbol)
    entry = ir.Function(module, context.call_conv.get_function_type(numba.int64, flat), symbol)
    builder = ir.IRBuilder(entry.append_basic_block())
    given = iter(context.call_conv.get_arguments(entry))
    arguments = [
        _array(context, builder, kind, given) if isinstance(kind, numba.types.Array) else next(given)
        for kind in kernel.argtypes
    ]
    result = context.call_internal(builder, kernel, lowered.signature, arguments)
    if kernel.restype == numba.types.none:
        result = context.get_constant(numba.int64, 0)
    else:
        result = context.cast(builder, result, kernel.restype, numba.int64)
    context.call_conv.return_value(builder, result)
    return module


def _array(context: Any, builder: Any, kind: Any, given: Iterator[Any]) -> Any:
    pointer, *extents = (next(given) for _ in range(1 + kind.ndim))
    strides = [context.get_constant(numba.int64, context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
    for extent in reversed(extents[1:]):
        strides.insert(0, builder.mul(strides[0], extent))
    array = context.make_array(kind)(context, builder)
    populate_array(array, pointer, extents, strides, itemsize=strides[-1], meminfo=None)
    return array._getvalue()
