"""Sparing a command the import of what it never uses."""

import importlib
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

NUMPY_TOOLS = "f2py", "testing"


def defer_numpy_tools() -> None:
    """SciPy imports everything from NumPy, and these two would take a third of the time of `scipy.special`."""
    for name in NUMPY_TOOLS:
        stand_in = ModuleType(f"numpy.{name}")
        vars(stand_in)["__getattr__"] = partial(_imported, stand_in.__name__)
        vars(np).setdefault(name, stand_in)


def _imported(module: str, attribute: str) -> Any:
    return getattr(importlib.import_module(module), attribute)
