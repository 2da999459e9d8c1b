"""The tables of simulated data, and calls that are made as they are read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from popstruct_cli.core.arrays import Bytes, Indices
from popstruct_cli.core.calls import row_bytes
from popstruct_cli.core.rows import even_spans
from popstruct_cli.core.samples import Samples
from popstruct_cli.core.text import TextColumn
from popstruct_cli.core.variants import HUMAN_AUTOSOMES, Variants
from popstruct_cli.core.wording import counted
from popstruct_cli.engine.passes import Engine
from popstruct_cli.kernels.parse.text import format_integers, join_fields

BYTES_PER_SITE = 100
BYTES_PER_SAMPLE = 300


def require_tables(n_samples: int, n_sites: int, engine: Engine) -> None:
    """They are all that a simulation holds in memory."""
    needed = BYTES_PER_SAMPLE * n_samples + BYTES_PER_SITE * n_sites
    engine.resources.require(needed, f"listing {counted(n_samples, 'sample')} and {counted(n_sites, 'site')}")


def samples_of(populations: Sequence[str], sizes: Sequence[int]) -> Samples:
    """FID is the population."""
    labels = [name for name, size in zip(populations, sizes, strict=True) for _ in range(size)]
    individuals = [
        f"{name}_{number + 1}" for name, size in zip(populations, sizes, strict=True) for number in range(size)
    ]
    return Samples.unrelated(labels, individuals, labels)


def variants_at(contig: Indices, position: Indices) -> Variants:
    """SNPs named chromosome:position, on contigs 0, 1, ... which are written 1, 2, ..."""
    spans = even_spans(len(position), 2**16) or [slice(0)]  # in parts, since joining takes 100 bytes a site
    ids = TextColumn.concatenate(
        [join_fields([format_integers(contig[span] + 1), format_integers(position[span])], ord(":")) for span in spans]
    )
    names = tuple(str(number + 1) for number in range(contig.max(initial=0) + 1))
    centimorgans, allele1, allele2 = (TextColumn.repeat(text, len(position)) for text in "0AG")
    return Variants.of(names, contig.astype(np.int32), position, ids, centimorgans, allele1, allele2)


def as_autosomes(variants: Variants) -> Variants:
    """With more than 22 chromosomes, call them c1, c2, ...: in a .bim, 23 to 26 stand for X, Y, XY and MT."""
    if len(variants.contig_names) <= HUMAN_AUTOSOMES:
        return variants
    return replace(variants, contig_names=tuple(f"c{name}" for name in variants.contig_names))


def evenly_spaced(n_sites: int, spacing: int) -> Variants:
    """Sites shared evenly among 22 chromosomes, closer than `spacing` only if a .bim could not hold them."""
    contig = np.arange(n_sites) * min(HUMAN_AUTOSOMES, n_sites) // n_sites
    place = np.arange(1, n_sites + 1) - np.searchsorted(contig, contig)
    place *= min(spacing, (2**31 - 2) // int(place.max()))
    return variants_at(contig, place)


@dataclass(frozen=True)
class GeneratedCalls:
    """Calls in chunks that each have their own seed, so that neither threads nor block sizes change them."""

    n_samples: int
    n_variants: int
    chunk_variants: int
    generate: Callable[[int], Bytes]
    """From a chunk's number to its packed calls. The last chunk may run past the end."""

    def read(self, rows: Indices) -> Bytes:
        packed = np.empty((len(rows), row_bytes(self.n_samples)), np.uint8)
        chunks, places = np.divmod(rows, self.chunk_variants)
        for chunk in set(chunks.tolist()):
            inside = chunks == chunk
            packed[inside] = self.generate(chunk)[places[inside]]
        return packed
