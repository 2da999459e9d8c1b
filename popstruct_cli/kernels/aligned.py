"""Scratch space for kernels."""

import math

import numpy as np
from numpy.typing import DTypeLike

from popstruct_cli.core.arrays import Array

CACHE_LINE = 64


def aligned_zeros(*shape: int, dtype: DTypeLike = np.float32) -> Array:
    """Starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + CACHE_LINE, np.uint8)
    skip = -raw.ctypes.data % CACHE_LINE
    return raw[skip : skip + size].view(dtype).reshape(shape)
