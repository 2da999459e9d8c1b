"""A random sketch of the fitted genotypes, by which a model that holds none tells how much a sample shares with each.

The variants are dealt in turn into stripes. In each stripe every fitted sample gets SKETCH_BITS random signs, and a
variant's sketch is the signs of its z summed over the samples with those weights. A sample's response is its z times
the sketch, stripe by stripe. Any fair share of a fitted sample's calls gives that sample's own response, its
fingerprint; a relative's gives it in proportion to the genome shared. Stripes make the response longer, and so tell
more samples apart, at no more work or space for each variant.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from popstruct_cli.core.arrays import Bytes, Indices, Mask, Singles
from popstruct_cli.core.calls import Block
from popstruct_cli.core.model import MAX_LEVEL, MAX_STRIPES, SKETCH_BITS, Model, Sites, stripes_of
from popstruct_cli.core.rows import even_spans
from popstruct_cli.engine.passes import Engine
from popstruct_cli.kernels.genotype.products import to_panels
from popstruct_cli.methods.pca.matrix import GenotypeMatrix, Operator
from popstruct_cli.methods.projection.least_squares import Fits, fit_samples

MIN_STRIPE_VARIANTS = 8 * SKETCH_BITS
"""So that a fingerprint is far too short to give the calls back. Our choice."""
LEVEL_STEP = 0.335
"""In standard deviations: the spacing at which 16 levels lose least of a normal variable, 1% of its variance."""
BYTES_PER_VARIANT = 100
"""For the sketch, and the variants in the order of the stripes."""
MIN_SAMPLES = 32
MAX_BATCH_BYTES = 2**28
PIECES = 16
"""A batch is handed on in so many, since its users make a few copies."""


def stripe_count(n_variants: int) -> int:
    return min(max(n_variants // MIN_STRIPE_VARIANTS, 1), MAX_STRIPES)


def sketch_bytes(n_samples: int, n_variants: int, engine: Engine) -> int:
    """The fingerprints, and the signs that each thread deals."""
    return SKETCH_BITS * (stripe_count(n_variants) + 12 * engine.resources.threads) * n_samples


def least_response_bytes(n_variants: int, engine: Engine) -> int:
    batch = MIN_SAMPLES * _response_bytes(stripe_count(n_variants), engine.resources.threads)
    return BYTES_PER_VARIANT * n_variants + batch


def _response_bytes(n_stripes: int, threads: int) -> int:
    """For each sample of a batch: its sums, the copies of a piece, and the shares of blocks under way."""
    return 4 * SKETCH_BITS * (3 * n_stripes // 2 + 6 * threads + 2)


def with_sketch(model: Model, data: GenotypeMatrix) -> Model:
    """The model with the sketch and the fingerprints of `data`, which it was fitted on."""
    (n_samples, n_variants), members = data.shape, model.members
    n_stripes = stripe_count(n_variants)
    stripe = stripes_of(n_variants, n_stripes)
    order, spans = _by_stripe(data, stripe)
    ordered, sketch = data.take_variants(order), np.empty((n_variants, SKETCH_BITS // 8), np.uint8)
    structure = np.linalg.qr(members.scores[:, _structure(model)])[0].astype(np.float32)
    task = partial(_sketch_of_block, ordered.operator, structure, stripe[order])
    sketch[order] = data.engine.stack(ordered.genotypes, task, "Sketching variants", spans)

    levels, strength = np.empty((n_samples, n_stripes * SKETCH_BITS), np.int8), np.empty(n_samples)
    data.engine.resources.enter(levels, levels.nbytes)
    sites = replace(model.sites, sketch=sketch, stripe=stripe)
    model = Model(sites, model.axes, replace(members, fingerprint=levels, strength=strength))
    for batch, responses in responses_of(data, fit_samples(data, sites.loadings), sites, model):
        levels[batch], strength[batch] = _rounded(responses)
    return model


def _structure(model: Model) -> Mask:
    """The PCs that the sketch ignores. At least half of the dimensions are left to tell samples apart by."""
    effect = model.axes.self_effect
    return (effect > 0) & (np.arange(len(effect)) < (len(model.members.samples) - 1) // 2)


def _by_stripe(data: GenotypeMatrix, stripe: Bytes) -> tuple[Indices, list[slice]]:
    """An order of the variants, and blocks of it that each lie in one stripe."""
    size, counts = data.spans(12 * SKETCH_BITS)[0].stop, np.bincount(stripe).tolist()
    starts = np.cumsum([0, *counts]).tolist()
    spans = [
        slice(start + span.start, start + span.stop)
        for start, count in zip(starts, counts, strict=False)
        for span in even_spans(count, size)
    ]
    return np.argsort(stripe, kind="stable"), spans


def _sketch_of_block(z: Operator, structure: Singles, stripe: Bytes, block: Block) -> Bytes:
    random = np.random.default_rng(int(stripe[block.span.start]))
    dealt = _signs_of(random.integers(256, size=(len(structure), SKETCH_BITS // 8), dtype=np.uint8))
    dealt -= structure @ (structure.T @ dealt)
    return np.packbits(z(block).transposed_times(to_panels(dealt)) > 0, axis=1)


def _signs_of(bits: Bytes) -> Singles:
    return np.unpackbits(bits, axis=1).astype(np.float32) * 2 - 1


def _rounded(responses: Singles) -> tuple[Singles, Singles]:
    """Odd levels, and the multiple of them that is nearest to each response."""
    step = LEVEL_STEP * np.sqrt((responses**2).mean(axis=1, keepdims=True))
    levels = np.clip(2 * np.floor(responses / np.maximum(step, 1e-30)) + 1, -MAX_LEVEL, MAX_LEVEL)
    return levels, (levels * responses).sum(axis=1) / (levels**2).sum(axis=1)


def responses_of(data: GenotypeMatrix, fits: Fits, sites: Sites, model: Model) -> Iterator[tuple[slice, Singles]]:
    """In batches, each sample's response per call, less what its position accounts for. `sites` are those of `data`."""
    engine, n_stripes = data.engine, model.members.n_stripes
    order, spans = _by_stripe(data, sites.stripe)
    sketch, stripes = sites.sketch[order], [sites.stripe[order[span.start]] for span in spans]
    of_loadings = np.zeros((sites.loadings.shape[1], n_stripes, SKETCH_BITS))
    for span, stripe in zip(spans, stripes, strict=True):
        of_loadings[:, stripe] += sites.loadings[order[span]].T @ _signs_of(sketch[span])
    of_loadings = of_loadings.reshape(len(of_loadings), -1) * _structure(model)[:, None] / data.shape[1]

    ordered = data.take_variants(order)
    size = min(engine.resources.free() // 2, MAX_BATCH_BYTES) // _response_bytes(n_stripes, engine.resources.threads)
    for batch in even_spans(data.shape[0], size := max(MIN_SAMPLES, size)):
        part = ordered.take_samples(np.arange(batch.start, batch.stop))
        sums = np.zeros((part.shape[0], n_stripes, SKETCH_BITS), np.float32)
        task = partial(_response_to_block, part.operator, sketch)
        for share, stripe in zip(engine.blocks(part.genotypes, task, "Comparing samples", spans), stripes, strict=True):
            sums[:, stripe] += share
        for piece in even_spans(len(sums), size // PIECES):
            rows = slice(batch.start + piece.start, batch.start + piece.stop)
            responses = sums[piece].reshape(-1, n_stripes * SKETCH_BITS) / np.maximum(fits.calls[rows], 1)[
                :, None
            ].astype(np.float32)
            responses -= fits.coefficients[rows] @ of_loadings
            yield rows, np.nan_to_num(responses, copy=False)
        del sums


def _response_to_block(z: Operator, sketch: Bytes, block: Block) -> Singles:
    total = np.zeros((block.n_samples, SKETCH_BITS))
    z(block).add_times(_signs_of(sketch[block.span]), total)
    return total.astype(np.float32)
