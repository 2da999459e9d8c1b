"""Sparing a command the import of what it never uses."""

import importlib.util

import numpy as np

NUMPY_TOOLS = "f2py", "testing"


def defer_numpy_tools() -> None:
    """SciPy imports everything from NumPy, and these two would take a third of the time of `scipy.special`."""
    for name in NUMPY_TOOLS:
        if name not in vars(np) and (spec := importlib.util.find_spec(f"numpy.{name}")) and spec.loader:
            spec.loader = importlib.util.LazyLoader(spec.loader)
            spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
            setattr(np, name, module)
