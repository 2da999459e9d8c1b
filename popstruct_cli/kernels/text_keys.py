"""Text as 64-bit keys, so that millions of IDs and alleles can be compared and sorted as numbers."""

import numpy as np

from popstruct_cli.core.arrays import Bytes, Indices
from popstruct_cli.core.text import LENGTH_BITS, MAX_FIELD_BYTES, TextColumn
from popstruct_cli.kernels.jit import kernel

FNV_START, FNV_PRIME = 0x4BF29CE484222325, 0x100000001B3
LOWER_A, LOWER_Z = b"az"


def text_keys(column: TextColumn, fold_case: bool = False) -> Indices:
    """Equal for equal fields. Two that differ share a key once in about 2^64."""
    keys = np.empty(len(column), np.int64)
    _text_keys(np.frombuffer(column.buffer, np.uint8), np.ascontiguousarray(column.spans), 32 * fold_case, keys)
    return keys


@kernel
def _text_keys(text: Bytes, spans: Indices, case_shift: int, keys: Indices) -> None:
    for row in range(len(spans)):
        start, key = spans[row] >> LENGTH_BITS, np.uint64(FNV_START)
        for index in range(start, start + (spans[row] & MAX_FIELD_BYTES)):
            byte = np.int64(text[index])
            key = (key ^ np.uint64(byte - case_shift * (LOWER_A <= byte <= LOWER_Z))) * np.uint64(FNV_PRIME)
        keys[row] = np.int64(key)
