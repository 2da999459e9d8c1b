"""What the compiler and the loader agree on: the processor, and how a kernel is called."""

import functools
import os
from typing import Any

Signature = tuple[tuple[str, int], ...]
"""The dtype and number of dimensions of each argument; a scalar has none."""

ENTRY_SYMBOL = "popstruct_kernel"
FAILED = -(2**63)
"""What the machine code returns when a check fails."""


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
