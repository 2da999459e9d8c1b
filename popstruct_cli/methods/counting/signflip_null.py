"""Replicates of the sign-flip null, many in each pass over the genotypes.

Let E_b be what genome block b adds to the whitened residual covariance, less the noise that it adds to the diagonal
on average. The data give Σ E_b, and a replicate Σ S_b E_b S_b, where S_b is a diagonal matrix of random signs. No such
matrix is formed: each column of a product carries its own signs, and its own Lanczos iteration. Column 0 flips nothing,
so the data's statistic is computed exactly as the replicates' are, and none of them has to converge.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from popstruct_cli.core.arrays import Array, Bytes, Floats, Indices, Singles
from popstruct_cli.core.calls import Block
from popstruct_cli.engine.passes import Engine
from popstruct_cli.kernels.genotype.products import LANES, to_panels
from popstruct_cli.methods.factors.fit import freedom_after
from popstruct_cli.methods.factors.whitened import Whitened, without
from popstruct_cli.methods.pca.matrix import BlockMatrix, GenotypeMatrix, Operator

MAX_BLOCKS = 24
LARGEST_UNCUT, PIECE = 1 / 4, 1 / 8
"""Of the variants. With fewer blocks, a small group of samples keeps its signs in too many replicates."""
MAX_HELD_SAMPLES = 1000
MANY_CALLS = 10**8
"""From here up a pass is costly, and takes far longer than getting its blocks ready."""
LABEL = "Flipping signs"
SIGNS = 1 - 2 * np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).astype(np.float32)
"""For the bits of each byte."""


def block_edges(contig: Array) -> Indices:
    """The first variant of each genome block, and the number of variants.

    A cut inside a contig hides the LD across it from the null, so blocks are runs of whole contigs wherever possible.
    """
    total = len(contig)
    edges = np.flatnonzero(np.diff(contig, prepend=-1, append=-1))
    for start, stop in pairwise(edges.tolist()):
        if stop - start > LARGEST_UNCUT * total:
            pieces = round((stop - start) / total / PIECE)
            edges = np.union1d(edges, start + (stop - start) * np.arange(pieces) // pieces)
    groups = (edges[:-1] + edges[1:]) * MAX_BLOCKS // (2 * total)
    return edges[np.flatnonzero(np.diff(groups, prepend=-1, append=-1))]


@dataclass(frozen=True)
class Flips:
    """One draw of signs, for the whitened matrix less the `removed` directions."""

    bits: Bytes
    """Shape (blocks, samples, columns / 8)."""
    sizes: Singles
    """Shape (samples, columns). Replicates get back the noise that went with the axes."""
    scale: Singles
    noise: Singles
    removed: Singles

    @classmethod
    def draw(
        cls, n_blocks: int, width: int, whitened: Whitened, removed: Floats, random: np.random.Generator
    ) -> "Flips":
        bits = random.integers(256, size=(n_blocks, len(removed), width // 8), dtype=np.uint8)
        bits[..., 0] &= 0x7F
        sizes = np.repeat(freedom_after(removed)[:, None] ** -0.5, width, axis=1).astype(np.float32)
        sizes[:, 0] = 1
        columns = whitened.scale[:, None], (whitened.noise / whitened.level)[:, None], removed
        return cls(bits, sizes, *(each.astype(np.float32) for each in columns))

    def signs(self, blocks: int | slice) -> Singles:
        bits = self.bits[blocks]
        return self.sizes * SIGNS.take(bits, axis=0).reshape(*bits.shape[:-1], -1)

    def excess_times(self, signs: Singles, gram_times: Callable[[Array], Array], share: Array, columns: Array) -> Array:
        """S E S X for a part of the genome, or a stack of parts, given the product with its term of K."""
        inner = without(self.removed, signs * columns)
        return signs * without(self.removed, self.scale * gram_times(self.scale * inner) - share * self.noise * inner)


class Replicates:
    def __init__(self, data: GenotypeMatrix) -> None:
        contig, engine = data.genotypes.variants.contig, data.engine
        self.data, self.engine, self.edges = data, engine, block_edges(contig)
        self.n_blocks = len(self.edges) - 1
        self.cut_share = float(np.mean(contig[self.edges[1:-1] - 1] == contig[self.edges[1:-1]]))
        self._times_each = self._held_terms()

    @staticmethod
    def bytes_needed(n_samples: int, engine: Engine) -> int:
        """The columns of a Lanczos step, and those that each thread makes of them."""
        return 8 * LANES * n_samples * (6 + 4 * engine.resources.threads)

    def top_eigenvalues(
        self, whitened: Whitened, removed: Floats, random: np.random.Generator, steps: list[int], width: int = LANES
    ) -> Generator[Array, None, None]:
        """For the data and then `width` − 1 fresh replicates, after each of these numbers of Lanczos steps."""
        multiply = self._product(Flips.draw(self.n_blocks, width, whitened, removed, random))
        current = without(removed, random.standard_normal((self.data.shape[0], width)))
        current /= np.linalg.norm(current, axis=0)
        behind, tridiagonal = np.zeros_like(current), np.zeros((width, steps[-1] + 1, steps[-1]))
        with self.engine.journal.progress(f"{LABEL} for PC{removed.shape[1]}", steps[-1]) as advance:
            for step in range(steps[-1]):
                image = multiply(current.astype(np.float32)) - behind
                tridiagonal[:, step, step] = overlap = np.einsum("ij,ij->j", current, image)
                image = without(removed, image - overlap * current)
                tridiagonal[:, step + 1, step] = length = np.sqrt(np.einsum("ij,ij->j", image, image))
                behind, current = length * current, image / np.maximum(length, 1e-30)
                advance(1)
                if step + 1 in steps:
                    yield np.linalg.eigvalsh(tridiagonal[:, : step + 1, : step + 1])[:, -1]

    def _product(self, flips: Flips) -> Callable[[Singles], Array]:
        if self._times_each:
            shares = (np.diff(self.edges) / self.edges[-1]).astype(np.float32)[:, None, None]
            terms = partial(flips.excess_times, flips.signs(slice(None)), self._times_each, shares)
            return lambda columns: terms(columns).sum(axis=0)
        m, engine = self.data.shape[0], self.engine
        engine.resources.require(self.bytes_needed(m, engine), f"the sign-flip test of {m:,} samples")
        spans, start = self._within_blocks(self.data.spans()), partial(np.zeros, flips.sizes.shape)
        return lambda columns: engine.accumulate(
            self.data.genotypes,
            start,
            partial(_add_flipped, self.data.operator, self.edges, flips, columns),
            LABEL,
            spans,
        )

    def _within_blocks(self, spans: list[slice]) -> list[slice]:
        """Spans no longer than these, each inside one genome block."""
        longest = spans[0].stop
        parts = (np.linspace(a, b, 1 - (a - b) // longest).round().astype(int) for a, b in pairwise(self.edges))
        return [slice(start, stop) for part in parts for start, stop in pairwise(part.tolist())]

    def _held_terms(self) -> Callable[[Array], Array] | None:
        """In a small cohort, what multiplies a stack of columns by each genome block's term of K."""
        data, engine, (m, n_variants) = self.data, self.engine, self.data.shape
        # With few samples a matrix per block is quicker to multiply by than the calls are.
        quicker = m <= MAX_HELD_SAMPLES and self.n_blocks * m <= max(n_variants, 8192)
        if quicker and 16 * self.n_blocks * m**2 < engine.resources.free():
            return partial(np.matmul, self._block_grams())
        n_bytes = m * (n_variants * (8 if data.genotypes.kind else 1) + 32 * LANES * self.n_blocks)
        if engine.cluster or m * n_variants >= MANY_CALLS or n_bytes > engine.resources.spare() / 2:
            return None
        blocks: list[list[BlockMatrix]] = [[] for _ in range(self.n_blocks)]
        spans = self._within_blocks(data.spans())
        for span, matrix in zip(spans, engine.blocks(data.genotypes, data.operator, LABEL, spans), strict=True):
            blocks[_block_of(self.edges, span.start)].append(matrix)

        def times_each(stack: Array) -> Array:
            products = engine.map(
                lambda each: _gram_times(*each, n_variants), [*zip(blocks, stack, strict=True)], LABEL
            )
            return np.stack(list(products))

        return times_each

    def _block_grams(self) -> Singles:
        m = self.data.shape[0]
        grams = np.zeros((self.n_blocks, m, m), np.float32)
        spans = self._within_blocks(self.engine.spans(self.data.genotypes, 2048, 4 * m))
        terms = self.engine.blocks(self.data.genotypes, partial(_gram, self.data.operator), LABEL, spans)
        for span, term in zip(spans, terms, strict=True):
            grams[_block_of(self.edges, span.start)] += term
        grams /= self.data.shape[1]
        return grams


def _block_of(edges: Indices, variant: int) -> int:
    return int(edges.searchsorted(variant, side="right")) - 1


def _gram(z: Operator, block: Block) -> Singles:
    values = z(block).values()
    return values.T @ values


def _gram_times(parts: list[BlockMatrix], columns: Array, n_variants: int) -> Singles:
    product, panels = np.zeros(columns.shape), to_panels(columns)
    for part in parts:
        part.add_gram_times(panels, product)
    return product.astype(np.float32) / np.float32(n_variants)


def _add_flipped(z: Operator, edges: Indices, flips: Flips, columns: Singles, block: Block, total: Floats) -> None:
    gram_times = partial(_gram_times, [z(block)], n_variants=edges[-1])
    share = np.array(len(block) / edges[-1], np.float32)
    total += flips.excess_times(flips.signs(_block_of(edges, block.start)), gram_times, share, columns)
