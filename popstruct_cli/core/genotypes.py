"""The input and output of every step: samples, variants and their calls."""

from dataclasses import dataclass, replace

import numpy as np

from popstruct_cli.core.arrays import Indices, Mask
from popstruct_cli.core.calls import CallSource, CallView, kind_of, stored_bytes
from popstruct_cli.core.estimates import Kind
from popstruct_cli.core.rows import Choice, RowSet, take_rows
from popstruct_cli.core.samples import Samples
from popstruct_cli.core.variants import Variants
from popstruct_cli.core.wording import counted


@dataclass(frozen=True)
class Karyotype:
    """What the chromosome numbers mean, as stated or as the calls show, and whether to analyse all chromosomes."""

    autosome_count: int | None = None
    analyse_all: bool = False


@dataclass(frozen=True)
class Genotypes:
    """Sample and variant tables over packed calls. A selection is a view: no call is copied."""

    samples: Samples
    variants: Variants
    calls: CallView
    karyotype: Karyotype = Karyotype()
    block_ends: Indices | None = None
    """Of a gVCF, by `Variants.index`: where a reference block ends; -1 if no read supports it, 0 for other records."""

    @classmethod
    def of(cls, samples: Samples, variants: Variants, source: CallSource) -> "Genotypes":
        # Kernels do not check bounds, so a reader's mistake must stop here.
        if (source.n_samples, source.n_variants) != (len(samples), len(variants)):
            raise ValueError("the calls do not have the shape of the sample and variant tables")
        whole = isinstance(variants.rows, RowSet) and variants.rows.size == len(variants)
        rows = variants.rows if whole else RowSet.whole(len(variants))
        return cls(samples, variants, CallView(source, rows, np.arange(len(samples))))

    @property
    def n_samples(self) -> int:
        return len(self.samples)

    @property
    def n_variants(self) -> int:
        return len(self.variants)

    @property
    def kind(self) -> Kind | None:
        """None for hard calls."""
        return kind_of(self.calls.source)

    @property
    def packed_bytes(self) -> int:
        return self.n_variants * stored_bytes(self.calls.source, self.n_samples)

    @property
    def shape_text(self) -> str:
        return f"{counted(self.n_samples, 'sample')} and {counted(self.n_variants, 'variant')}"

    def take_variants(self, which: Choice) -> "Genotypes":
        variants, rows = self.variants.take(which), self.calls.rows
        rows = variants.rows if rows is self.variants.rows else take_rows(rows, which)
        return replace(self, variants=variants, calls=replace(self.calls, rows=rows))

    def on_variants_of(self, selection: "Genotypes") -> "Genotypes":
        """These samples at the variants that were selected for others."""
        ours, theirs = self.variants, selection.variants
        if isinstance(ours.rows, RowSet) and isinstance(theirs.rows, RowSet):
            shared = self.take_variants(ours.among(theirs))
            if shared.n_variants == len(theirs):
                return shared
        return self.take_variants(ours.rows_of(theirs.index))

    def take_samples(self, which: Indices | Mask) -> "Genotypes":
        calls = replace(self.calls, columns=self.calls.columns[which])
        return replace(self, samples=self.samples.take(which), calls=calls)
