"""Calls that are stored sample by sample, turned once into rows of variants."""

from collections.abc import Callable

import numpy as np

from popstruct_cli.core.arrays import Bytes
from popstruct_cli.core.calls import CallSource, row_bytes
from popstruct_cli.core.rows import even_spans
from popstruct_cli.engine.passes import Engine
from popstruct_cli.formats.genotypes.packed_file import ByteStore, read_pieces, stored_calls
from popstruct_cli.formats.io.spool import Spool
from popstruct_cli.kernels.parse.recode import transpose_calls

MAX_BAND_BYTES = 2**26
"""A round figure: a band costs one read for each sample, so bands are large."""


def transposed_calls(
    store: ByteStore,
    offset: int,
    width: int,
    n_samples: int,
    n_variants: int,
    engine: Engine,
    recode: Callable[[Bytes], Bytes] = np.ascontiguousarray,
) -> CallSource:
    """Each sample has `width` bytes, which `recode` turns into the packing of a .bed."""
    resources, stride = engine.resources, row_bytes(n_samples)
    spool = Spool(store.name, resources, n_variants * stride)
    resources.require(64 * n_samples * resources.threads, f"transposing {store.name}")
    band_bytes = min(MAX_BAND_BYTES, resources.free() // (16 * resources.threads))

    def transpose(band: slice) -> Bytes:
        calls = recode(read_pieces(store, offset + band.start, width, band.stop - band.start, n_samples))
        return transpose_calls(calls)[: n_variants - 4 * band.start]

    bands = even_spans(row_bytes(n_variants), max(1, band_bytes // n_samples))
    for rows in engine.map(transpose, bands, f"Transposing {store.name}"):
        spool.append(rows.reshape(-1).data)
    return stored_calls(spool, 0, n_samples, n_variants)
