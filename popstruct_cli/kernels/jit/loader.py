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

Function = TypeVar("Function", bound=Callable[..., Any])
Signature = tuple[tuple[str, int], ...]
"""The dtype and number of dimensions of each argument; a scalar has none."""

ENTRY_SYMBOL = "popstruct_kernel"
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
    loaded: dict[Signature, Any] = {}

    @functools.wraps(function)
    def call(*arguments: Any) -> int:
        signature, flat = _flatten(arguments)
        if signature not in loaded:
            with _loading:
                if signature not in loaded:
                    loaded[signature] = _load(function, signature)
        # numba's calling convention: a slot for the result, one for an exception, and a status in return.
        result, exception = ctypes.c_int64(), ctypes.c_void_p()
        if loaded[signature](ctypes.byref(result), ctypes.byref(exception), *flat):
            raise KernelError(f"an index was out of bounds in the kernel {function.__name__}")
        return result.value

    return cast(Function, call)


def _flatten(arguments: tuple[Any, ...]) -> tuple[Signature, list[Any]]:
    signature: list[tuple[str, int]] = []
    flat: list[Any] = []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            if not (argument.flags.c_contiguous and argument.ndim):
                raise ValueError("kernels take C-contiguous arrays of one or more dimensions")
            signature.append((argument.dtype.str, argument.ndim))
            flat += [ctypes.c_void_p(argument.ctypes.data), *map(ctypes.c_int64, argument.shape)]
        elif isinstance(argument, float | np.floating):
            signature.append(("float64", 0))
            flat.append(ctypes.c_double(float(argument)))
        else:
            signature.append(("int64", 0))
            flat.append(ctypes.c_int64(int(argument)))
    return tuple(signature), flat


@functools.cache
def target_cpu() -> tuple[str, str]:
    """The processor name and features to compile for, chosen as numba chooses them."""
    import llvmlite.binding as llvm

    name = os.environ.get("NUMBA_CPU_NAME") or llvm.get_host_cpu_name()
    features = os.environ.get("NUMBA_CPU_FEATURES", "" if name == "generic" else None)
    return name, llvm.get_host_cpu_features().flatten() if features is None else features


def target_machine() -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    name, features = target_cpu()
    return llvm.Target.from_default_triple().create_target_machine(name, features, opt=3, jit=True)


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
    files = [Path(__file__).with_name(name) for name in ("compiler.py", "numba_target.py", "simd_lowering.py")]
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
        return compiler.compile_kernel(function, _is_checked(function), signature, ENTRY_SYMBOL, target_machine())
    finally:
        gc.enable()


def _load(function: Callable[..., Any], signature: Signature) -> Any:
    import llvmlite.binding as llvm

    name = _cache_name(function, signature)
    code = code_cache.fetch(name)
    if code is None:
        code_cache.store(name, code := _compile(function, signature))
    linker = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
    linker.add_object_file(llvm.ObjectFileRef.from_data(code))
    linker.finalize_object()
    entry: Any = ctypes.CFUNCTYPE(ctypes.c_int32)(linker.get_function_address(ENTRY_SYMBOL))
    entry.owners = linker, code  # the machine code lives only as long as these do
    return entry
