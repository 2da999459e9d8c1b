"""Kernels: Python functions that numba compiles once per machine, and that later runs call without numba.

Importing numba and loading one function from its own cache takes longer than most whole commands. So the machine code
is cached by itself, loaded with llvmlite and called through ctypes, which also releases the GIL.

The price is that a kernel has no runtime: it cannot allocate an array (pass scratch space in), assign to a slice,
define a function, or use NumPy's functions on more than single numbers. It takes C-contiguous arrays, integers and
floats, and returns an integer or nothing.
Code in `kernels.parse` reads users' bytes, so it checks its indices. With NUMBA_BOUNDSCHECK=1 all code does.
"""

import ctypes
import functools
import gc
import hashlib
import importlib.util
import inspect
import os
import pickle
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numpy as np

from popstruct_cli.core.errors import KernelError
from popstruct_cli.kernels.jit import code_cache
from popstruct_cli.kernels.jit.machine import ENTRY_SYMBOL, FAILED, Signature, target_cpu, target_machine

Function = TypeVar("Function", bound=Callable[..., Any])
NOT_IN_THE_CODE = "NUMBA_DISABLE_JIT", "NUMBA_NUM_THREADS", "NUMBA_CACHE_DIR"
_helpers: list[tuple[Callable[..., Any], bool]] = []
_loading = threading.Lock()


def _is_checked(function: Callable[..., Any]) -> bool:
    return function.__module__.startswith("popstruct_cli.kernels.parse.")


def helper(function: Function) -> Function:
    """Mark a function that kernels call. It is inlined into them."""
    _helpers.append((function, _is_checked(function)))
    return function


def unchecked_helper(function: Function) -> Function:
    """For a parser's loop that checks would keep from vectorising. Its caller must test the lengths."""
    _helpers.append((function, False))
    return function


def kernel(function: Function) -> Function:
    """Compile `function` for the argument types that it is called with."""
    loaded: dict[tuple[Any, ...], Any] = {}

    @functools.wraps(function)
    def call(*arguments: Any) -> int:
        kinds = (
            *[(a.dtype, a.ndim, a.flags.c_contiguous) if isinstance(a, np.ndarray) else type(a) for a in arguments],
        )
        if (entry := loaded.get(kinds)) is None:
            with _loading:
                entry = loaded[kinds] = _load(function, tuple(map(_described, arguments)))
        if (result := entry(*arguments)) == FAILED:
            raise KernelError(f"an index was out of bounds in the kernel {function.__name__}")
        return result

    return cast(Function, call)


def _described(argument: Any) -> tuple[str, int]:
    if not isinstance(argument, np.ndarray):
        return "float64" if isinstance(argument, float | np.floating) else "int64", 0
    if not (argument.flags.c_contiguous and argument.ndim):
        raise ValueError("kernels take C-contiguous arrays of one or more dimensions")
    return argument.dtype.str, argument.ndim


class _Integer(ctypes.c_int64):
    @classmethod
    def from_param(cls, value: Any) -> Any:
        return ctypes.c_int64(int(value))  # NumPy's booleans are no integers to ctypes


def _ingredients(module: ModuleType, found: dict[str, bytes]) -> dict[str, bytes]:
    """The source of the modules that a kernel can draw on, and their constants, which numba freezes into the code."""
    if module.__name__.startswith("popstruct_cli.") and module.__name__ not in found:
        values = [value for name, value in vars(module).items() if not name.startswith("__")]
        constants = [each for each in values if isinstance(each, int | float | bytes | tuple | np.generic | np.ndarray)]
        found[module.__name__] = Path(str(module.__file__)).read_bytes() + b"".join(map(pickle.dumps, constants))
        for value in values:
            if inspect.ismodule(value):
                _ingredients(value, found)
            elif inspect.isfunction(value) and value.__module__.startswith("popstruct_cli.kernels."):
                _ingredients(sys.modules[value.__module__], found)
    return found


@functools.cache
def _toolchain() -> bytes:
    """The compilers and their settings, found without importing numba."""
    import llvmlite

    numba = importlib.util.find_spec("numba")
    assert numba and numba.origin
    files = [
        Path(__file__).with_name(name) for name in ("compiler.py", "machine.py", "numba_target.py", "simd_lowering.py")
    ]
    files += [Path(numba.origin).with_name("_version.py"), *filter(Path.exists, [Path(".numba_config.yaml")])]
    settings = sorted(each for each in os.environ.items() if each[0][:6] == "NUMBA_" and each[0] not in NOT_IN_THE_CODE)
    versions = sys.version_info[:2], np.__version__, llvmlite.__version__
    return repr((versions, target_cpu(), settings)).encode() + b"".join(map(Path.read_bytes, files))


@functools.cache
def _module_digest(name: str) -> bytes:
    return hashlib.sha256(_toolchain() + b"".join(_ingredients(sys.modules[name], {}).values())).digest()


def _cache_name(function: Callable[..., Any], signature: Signature) -> str:
    digest = hashlib.sha256(_module_digest(function.__module__) + repr(signature).encode())
    return f"{function.__name__}-{digest.hexdigest()[:32]}"


def _compile(function: Callable[..., Any], signature: Signature) -> bytes:
    os.environ["NUMBA_DISABLE_JIT"] = "0"  # kernels use vectors, which have no meaning in the interpreter
    from popstruct_cli.kernels.jit import compiler

    while _helpers:
        compiler.add_helper(*_helpers.pop())
    gc.disable()  # collecting while numba's graphs grow would take a tenth of the time
    try:
        return compiler.compile_kernel(function, _is_checked(function), signature)
    finally:
        gc.enable()


@functools.cache
def _load(function: Callable[..., Any], signature: Signature) -> Any:
    import llvmlite.binding as llvm

    name = _cache_name(function, signature)
    code = code_cache.fetch(name)
    if code is None:
        code_cache.store(name, code := _compile(function, signature))
    linker = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
    linker.add_object_file(llvm.ObjectFileRef.from_data(code))
    linker.finalize_object()
    types = [
        ctypes.py_object if ndim else _Integer if dtype == "int64" else ctypes.c_double for dtype, ndim in signature
    ]
    entry: Any = ctypes.CFUNCTYPE(ctypes.c_int64, *types)(linker.get_function_address(ENTRY_SYMBOL))
    entry.owners = linker, code  # the machine code lives only as long as these do
    return entry
