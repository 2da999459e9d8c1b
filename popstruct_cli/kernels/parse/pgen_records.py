"""The hard calls of .pgen records: the main data track of the pgen specification.

Its codes are the copies of ALT, and 3 for a missing call. Rows are put together in them, 32 calls to a word.
"""

import numpy as np

from popstruct_cli.core.arrays import Bytes, Indices
from popstruct_cli.kernels.genotype.calls import LOW_BITS, row_word, store_word
from popstruct_cli.kernels.jit.loader import helper, kernel

PLAIN, ONE_BIT, LINKED, LINKED_INVERTED = range(4)
"""The low three bits of a record's type. From 4 on, the low two are the code of every call that is not listed."""
EMPTY = 5
"""The exception: no bytes, and every call homozygous for the reference."""
GROUP = 64


@kernel
def decode_records(
    raw: Bytes, bounds: Indices, types: Bytes, targets: Indices, n_samples: int, rows: Indices, packed: Bytes
) -> int:
    """Decode the records between the pairs of `bounds` into their `targets`, in ascending order, among .bed rows.

    A target of -1 is only there for the linked records after it. `rows` has shape (2, words), and carries the last
    record that was not linked from call to call. `packed` is flat, with 8 bytes to spare.
    Returns a damaged record, or -1.
    """
    width, n_words = (n_samples + 3) // 4, rows.shape[1]
    for number in range(len(types)):
        record, kind = raw[bounds[number, 0] : bounds[number, 1]], types[number] & 7
        row, at = rows[np.int64(kind >> 1 == 1)], 0
        if kind == PLAIN:
            for word in range(n_words):
                row[word] = row_word(record, 8 * word)
            at = width
        elif kind == ONE_BIT:
            pair = row_word(record, 0) & 0xFF
            for word in range(n_words):
                row[word] = (pair >> 2) * LOW_BITS + (pair & 3) * _spread(row_word(record, 1 + 4 * word))
            at = 1 + (n_samples + 7) // 8 if (pair >> 2) + (pair & 3) <= 3 else len(record)
        else:
            for word in range(n_words):
                row[word] = rows[0, word] if kind <= LINKED_INVERTED else (kind & 3) * LOW_BITS * (kind != EMPTY)
        listless = (kind == PLAIN) | (kind == EMPTY)
        if (at if listless else _apply_differences(record, at, n_samples, row)) > len(record):
            return number
        if targets[number] >= 0:
            inverted = LOW_BITS * (kind == LINKED_INVERTED)
            for word in range(n_words):
                low = row[word] & LOW_BITS
                high = row[word] >> 1 & LOW_BITS ^ ~low & inverted
                real = -1 if word < n_samples // 32 else (1 << 2 * (n_samples % 32)) - 1
                store_word(packed, targets[number] * width + 8 * word, ~(high << 1 | high ^ low) & real)
    return -1


@helper
def _spread(bits: int) -> int:
    """Each of the low 32 bits, as a code of 0 or 1."""
    bits = (bits & 0xFFFF) | (bits & 0xFFFF0000) << 16
    bits = (bits | bits << 8) & 0x00FF00FF00FF00FF
    bits = (bits | bits << 4) & 0x0F0F0F0F0F0F0F0F
    bits = (bits | bits << 2) & 0x3333333333333333
    return (bits | bits << 1) & LOW_BITS


@helper
def _varint(record: Bytes, at: int) -> tuple[int, int]:
    """The number, and where it ends: past the record if it is cut short or too long."""
    value = 0
    for place in range(at, min(at + 5, len(record))):
        value |= (np.int64(record[place]) & 0x7F) << 7 * (place - at)
        if record[place] < 0x80:
            return value, place + 1
    return 0, len(record) + 1


@helper
def _apply_differences(record: Bytes, start: int, n_samples: int, row: Indices) -> int:
    """Set the calls of the list at `start`. Returns where it ends: past the record if it is damaged."""
    count, firsts = _varint(record, start)
    # plink2 takes the bytes that the number of samples needs, which at 256 is one more than the specification says.
    id_bytes = 1 + (n_samples >= 2**8) + (n_samples >= 2**16) + (n_samples >= 2**24)
    codes = firsts + max((count + GROUP - 1) // GROUP * (id_bytes + 1) - 1, 0)
    at, sample = codes + (count + 3) // 4, 0
    for entry in range(count):
        if entry % GROUP:
            step, at = _varint(record, at)
            sample += step
        else:
            sample = row_word(record, firsts + entry // GROUP * id_bytes) & (1 << 8 * id_bytes) - 1
        if sample >= n_samples or at > len(record):
            return len(record) + 1
        code, shift = np.int64(record[codes + (entry >> 2)]) >> 2 * (entry & 3) & 3, 2 * (sample & 31)
        row[sample >> 5] = row[sample >> 5] & ~(3 << shift) | code << shift
    return at
