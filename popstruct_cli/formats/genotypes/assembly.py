"""From what the readers found to the Genotypes that methods expect: one sample table, and variants in order."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from popstruct_cli.core.arrays import Indices, Mask
from popstruct_cli.core.calls import CallSource, CallView, ChainedCalls, ReorderedCalls, kind_of
from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.core.journal import keep_in_turn
from popstruct_cli.core.labels import natural_key
from popstruct_cli.core.rows import PART, even_spans
from popstruct_cli.core.samples import Samples
from popstruct_cli.core.variants import AFTER_AUTOSOMES, TEXT_PART, Variants, contig_key
from popstruct_cli.core.wording import counted
from popstruct_cli.engine.passes import Engine
from popstruct_cli.engine.resources import Resources
from popstruct_cli.formats.genotypes.site_store import SiteWriter
from popstruct_cli.kernels.parse.text import count_byte

SORTING_BYTES = 36


@dataclass(frozen=True)
class Fileset:
    """One input, whole and in the order of its files."""

    name: str
    samples: Samples
    variants: Variants
    calls: CallSource
    ignored: Mask | None = None
    """Samples that the file itself says to leave out."""
    lists_alleles: bool = False
    """Whether `allele1` is a list with commas at multiallelic sites."""
    multiallelic: Mask | None = None
    """For a format that has no such lists."""
    remarks: Counter[tuple[str, str]] = field(default_factory=Counter)
    """Counts to report, by a noun and the words that follow it."""
    dropped: Mapping[str, Mask] = field(default_factory=dict)
    """Variants whose calls could not be read, by the reason. The inputs of one format all list the same reasons."""
    block_ends: Indices | None = None


def assemble(fileset: Fileset, engine: Engine) -> Genotypes:
    journal, variants = engine.journal, fileset.variants
    if variants.held:
        writer = SiteWriter(fileset.name, engine.resources)
        writer.add(variants)
        variants = writer.variants()
    genotypes = replace(Genotypes.of(fileset.samples, variants, fileset.calls), block_ends=fileset.block_ends)
    journal.note(f"Read {genotypes.shape_text}")
    for (noun, remark), count in (+fileset.remarks).items():
        journal.note(f"Read {counted(count, noun)} {remark}")
    if fileset.ignored is not None:
        genotypes = journal.keep_samples(genotypes, ~fileset.ignored, "labelled Ignore")
    genotypes = keep_in_turn(
        genotypes, {reason: ~mask for reason, mask in fileset.dropped.items()}, journal.keep_variants
    )
    if fileset.lists_alleles:
        biallelic = genotypes.variants.where(lambda part: count_byte(part.allele1, ord(",")) == 0)
        genotypes = journal.keep_variants(genotypes, biallelic, "multiallelic (`bcftools norm -m-` splits such sites)")
    if (several := fileset.multiallelic) is not None:
        genotypes = journal.keep_variants(genotypes, ~several, "more than two alleles (only 0 and . mean missing)")
    if _is_in_order(genotypes.variants):
        return genotypes
    placed = genotypes.variants.where(lambda part: part.position >= 0)
    genotypes = journal.keep_variants(genotypes, placed, "a negative position, which marks a variant to skip")
    return genotypes if _is_in_order(genotypes.variants) else _sorted(genotypes, fileset.name, engine)


class Joiner:
    """Puts the variants of inputs with the same samples together, and holds none of their own tables."""

    def __init__(self, first: Fileset, resources: Resources) -> None:
        self._writer, self._no_variants = (
            SiteWriter(first.name, resources),
            Variants.concatenate([first.variants.take(slice(0))]),
        )
        self.parts = [self._stored(first)]

    def add(self, fileset: Fileset) -> None:
        first = self.parts[0]
        _require_same_samples(first, fileset)
        ours, theirs = (kind_of(each.calls) or "calls" for each in (first, fileset))
        if ours != theirs or first.dropped.keys() != fileset.dropped.keys():
            raise PopstructError(
                f"{first.name} gives {ours} and {fileset.name} {theirs}; choose one field with --field"
            )
        self.parts.append(replace(self._stored(fileset), samples=first.samples))

    def _stored(self, fileset: Fileset) -> Fileset:
        self._writer.add(fileset.variants)
        return replace(fileset, variants=self._no_variants)

    def fileset(self) -> Fileset:
        parts, first = self.parts, self.parts[0]
        ends = [
            np.zeros(each.calls.n_variants, np.int64) if each.block_ends is None else each.block_ends for each in parts
        ]
        several = [each.multiallelic for each in parts if each.multiallelic is not None]
        return replace(
            first,
            variants=self._writer.variants(),
            calls=ChainedCalls([each.calls for each in parts]) if len(parts) > 1 else first.calls,
            multiallelic=np.concatenate(several) if several else None,
            remarks=sum((each.remarks for each in parts), Counter()),
            dropped={reason: np.concatenate([each.dropped[reason] for each in parts]) for reason in first.dropped},
            block_ends=np.concatenate(ends) if any(each.block_ends is not None for each in parts) else None,
        )


def _require_same_samples(first: Fileset, other: Fileset) -> None:
    ours, theirs = first.samples, other.samples
    shared = min(len(ours), len(theirs))
    differs = (ours.fid[:shared] != theirs.fid[:shared]) | (ours.iid[:shared] != theirs.iid[:shared])
    if differs.any() or len(ours) != len(theirs):
        row = int(differs.argmax()) if differs.any() else shared
        here, there = (f"{each.fid[row]} {each.iid[row]}" if row < len(each) else "absent" for each in (ours, theirs))
        raise PopstructError(
            f"sample {row + 1:,} is {here} in {first.name} ({counted(len(ours), 'sample')}) but {there} in "
            f"{other.name} ({len(theirs):,}); inputs given together need the same samples in the same order"
        )


def _is_in_order(variants: Variants) -> bool:
    """Whether each contig is one run of positions that rise from 0 or more."""
    contigs, bounds = variants.runs
    for span in even_spans(len(variants), PART - 1):
        position = variants.take(slice(span.start, span.stop + 1)).position
        falls = span.start + 1 + np.flatnonzero(position[1:] < position[:-1])
        if position.min() < 0 or not np.isin(falls, bounds).all():
            return False
    return bool((np.diff(contigs) >= 0).all())


def _sorted(genotypes: Genotypes, name: str, engine: Engine) -> Genotypes:
    """The contigs come as 1, 2, ..., X, Y, names. The table is stored anew, and the indices follow its order."""
    variants, resources = genotypes.variants, engine.resources
    resources.require(SORTING_BYTES * len(variants), "sorting the variants")
    engine.journal.note("Sorted the variants by chromosome and position")
    names = variants.contig_names
    contigs = sorted(range(len(names)), key=lambda number: _contig_order(names[number]))
    order = np.lexsort((replace(variants).position, variants.by_contig(np.argsort(contigs).astype(np.int32))))
    ends, rows = genotypes.block_ends, variants.rows[order]
    resources.enter(rows, rows.nbytes)
    writer = SiteWriter(name, resources)
    writer.add_pages(tuple(names[number] for number in contigs), [])
    # Each piece may draw on every page, so the pieces are large.
    size = max(TEXT_PART, resources.free() * len(variants) // (8 * variants.column_bytes))
    for piece in replace(variants, rows=rows).parts(size):
        writer.add(Variants.concatenate([piece]))
    variants, source = writer.variants(), ReorderedCalls(genotypes.calls.source, rows)
    calls = CallView(source, variants.rows, genotypes.calls.columns)
    return replace(genotypes, variants=variants, calls=calls, block_ends=None if ends is None else ends[rows])


def _contig_order(name: str) -> tuple[int, str]:
    key = contig_key(name)
    rank = AFTER_AUTOSOMES.index(key) if key in AFTER_AUTOSOMES else -1 if key.isdecimal() else len(AFTER_AUTOSOMES)
    return rank, natural_key(key)
