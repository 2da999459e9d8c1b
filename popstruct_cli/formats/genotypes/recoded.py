"""Calls that are changed as they are read."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from popstruct_cli.core.arrays import Bytes, Indices, Mask
from popstruct_cli.core.calls import NO_COPIES, TWO_COPIES, DerivedCalls
from popstruct_cli.core.text import TextColumn
from popstruct_cli.formats.genotypes.assembly import Fileset
from popstruct_cli.kernels.genotype.calls import pack

LOW_BITS = 0x55


@dataclass(frozen=True)
class RecodedCalls(DerivedCalls):
    """Where a chosen variant meets a chosen sample, each code in `changes` becomes its value there."""

    variants: Mask
    samples: Mask
    changes: Mapping[int, int]

    def read(self, rows: Indices) -> Bytes:
        packed, chosen = self.source.read(rows).copy(), self.variants[rows]
        low_bits = pack(np.where(self.samples, -1, 2)[None])  # a missing call is 01, and two copies are 00
        before = packed[chosen]
        for old, new in self.changes.items():
            differences = before ^ old * LOW_BITS
            packed[chosen] ^= (~(differences | differences >> 1) & low_bits) * (old ^ new)
        return packed


def with_alleles_swapped(fileset: Fileset, which: Mask) -> Fileset:
    """The same genotypes, counting the other allele of some variants."""
    variants, count = fileset.variants, len(which)
    both, rows = TextColumn.concatenate([variants.allele1, variants.allele2]), np.arange(count)
    variants = variants.changed(allele1=both.take(rows + count * which), allele2=both.take(rows + count * ~which))
    everybody, changes = np.ones(len(fileset.samples), bool), {NO_COPIES: TWO_COPIES, TWO_COPIES: NO_COPIES}
    return replace(fileset, variants=variants, calls=RecodedCalls(fileset.calls, which, everybody, changes))
