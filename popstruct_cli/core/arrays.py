"""Names for the array types in use."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Bytes = NDArray[np.uint8]
Mask = NDArray[np.bool_]
Indices = NDArray[np.int64]
Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Strings = NDArray[np.object_]

Table = Mapping[str, Array | Sequence[Any]]
"""Columns of equal length, by name. NaN and None stand for no value."""
