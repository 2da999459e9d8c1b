"""Finding a model's variants in new data, across ID schemes, allele orders, strands and genome builds."""

from dataclasses import dataclass, replace

import numpy as np

from popstruct_cli.core.arrays import Indices, Mask
from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.core.journal import Journal
from popstruct_cli.core.rows import Rows, RowSet, rows_among, take_rows
from popstruct_cli.core.variants import Variants
from popstruct_cli.core.wording import counted
from popstruct_cli.methods.projection.variant_pairs import (
    UNKNOWN,
    VariantPairs,
    allele_codes,
    complement,
    could_pair,
    pairs_by_position_and_id,
)

MIN_SHARE, ENOUGH_VARIANTS = 0.1, 10_000
"""The overlap must reach one or the other. Our choice."""
ENOUGH_LISTED = 100
"""For a variants-only exome, which lists about 1% of an array's sites. Accidents do not reach the concordance."""
MIN_CONCORDANCE = 0.7
"""Our choice: above the half of unrelated SNPs whose alleles fit by chance."""
CONCORDANCE_TIE = 0.05
"""Positions and IDs whose concordances differ by less are equally good. Our choice."""
SIFTED_FROM = 2
"""An input with so many times the model's variants is first sifted, part by part, for those that could match."""
MIN_AGREEMENT = 0.9
"""Of the variants that both find, for positions and IDs to be used together. Our choice."""


def require_alleles(variants: Variants, what: str) -> None:
    if all((allele_codes(part)[0] == UNKNOWN).all() for part in variants.parts()):
        raise PopstructError(
            f"{what} needs each variant's alleles, and the input names none (columns 5 and 6 of a .snp or .bim)"
        )


def matching_bytes(n_model: int, n_pcs: int, n_target: int) -> int:
    return 2 * n_target + 120 * min(n_target, SIFTED_FROM * n_model) + (180 + 8 * n_pcs) * n_model


@dataclass(frozen=True)
class Match:
    model: Variants
    found: VariantPairs
    """At one position or with one ID."""
    pairs: VariantPairs
    """Those that fit and have no rival."""
    used: VariantPairs
    """Those whose strand is known too, in the input's order."""
    how: str
    same_strand: bool
    same_positions: bool
    """Whether the two have one genome build."""

    @property
    def unlisted(self) -> Mask:
        """The model's variants that have no record, and would have been used if they had one."""
        rows = np.arange(len(self.model))
        return ~_among(rows, self.found.model, len(rows)) & ~_strand_unknown(self.model, self.pairs, self.same_strand)

    def record(self, genotypes: Genotypes, journal: Journal, lists_few: bool, refitted: bool) -> None:
        """Refuse a poor match, and tell of a good one. Less must overlap with `lists_few` or `refitted`."""
        found, used, size = self.found, self.used, genotypes.n_variants
        enough, noun = ENOUGH_LISTED if lists_few or refitted else ENOUGH_VARIANTS, "reference" if refitted else "model"
        needed = min(int(np.ceil(MIN_SHARE * len(self.model))), enough)
        _require_overlap(len(used.model), needed, found, self.model, genotypes.variants, noun)
        if lists_few and len(self.pairs.model) < MIN_AGREEMENT * len(np.unique(found.model[found.fits])):
            raise PopstructError(
                f"many sites are listed twice for {genotypes.samples.iid[0]}; if the files are of different people, "
                "give them different names with `bcftools reheader -s`"
            )
        rows: Rows = RowSet.whole(size)
        for kept, reason in (
            (found.target, f"not in the {noun}"),
            (found.target[found.fits], f"other alleles than in the {noun}"),
            (self.pairs.target, "the site is repeated"),
            (used.target, "A/T or C/G, while other sites are on the opposite strand (--same-strand keeps them)"),
        ):
            keep = rows_among(rows, kept)
            genotypes, rows = journal.keep_variants(genotypes, keep, reason), take_rows(rows, keep)
        journal.note(
            f"Matched {len(rows):,} of the {noun}'s {counted(len(self.model), 'variant')} by {self.how}: "
            f"{used.swapped.sum():,} with swapped alleles, {used.flipped.sum():,} on the opposite strand"
        )
        if self.same_strand and used.flipped.any():
            journal.warn(
                f"--same-strand was given, but {used.flipped.sum():,} variants are on the opposite strand; "
                "A/T and C/G variants that are flipped too will count the wrong allele"
            )


def match_variants(model: Variants, genotypes: Genotypes, same_strand: bool) -> Match:
    target = genotypes.variants
    require_alleles(target, "matching with a reference")
    rows: Rows = RowSet.whole(len(target))
    if len(target) > SIFTED_FROM * len(model):
        near = could_pair(model, target)
        target, rows = target.take(near), take_rows(rows, near)
    found, pairs, how = _choose(*pairs_by_position_and_id(model, target), len(model), len(target))
    used = pairs.take(~_strand_unknown(model, pairs, same_strand)[pairs.model])
    in_place = np.count_nonzero(model.position[used.model] == target.position[used.target])
    same_positions = bool(in_place >= MIN_AGREEMENT * len(used.model))
    found, pairs, used = (replace(each, target=rows[each.target]) for each in (found, pairs, used))
    return Match(model, found, pairs, used.take(np.argsort(used.target)), how, same_strand, same_positions)


def _strand_unknown(model: Variants, pairs: VariantPairs, same_strand: bool) -> Mask:
    if same_strand or not pairs.flipped.any():
        return np.zeros(len(model), np.bool_)
    alleles = allele_codes(model)[0]
    return np.asarray((alleles[0] > UNKNOWN) & (alleles[0] == complement(alleles[1])))


def _among(rows: Indices, chosen: Indices, size: int) -> Mask:
    marked = np.zeros(size, bool)
    marked[chosen] = True
    return marked[rows]


def _choose(
    by_position: VariantPairs, by_id: VariantPairs, n_model: int, n_target: int
) -> tuple[VariantPairs, VariantPairs, str]:
    """The pairs that were considered, those that are matches, and by what.

    Positions mislead across genome builds, and IDs such as snp17 across files. So one of them leads, and the other
    adds to it only if the two agree.
    """
    positional, named = by_position.one_to_one(), by_id.one_to_one()
    positions_lead = 2 * len(positional.model) >= len(named.model)
    fewer, more = sorted([len(positional.model), len(named.model)])
    if fewer >= MIN_SHARE * more and abs(lead := by_position.concordance - by_id.concordance) > CONCORDANCE_TIE:
        positions_lead = lead > 0
    found, first, second = (by_position, positional, named) if positions_lead else (by_id, named, positional)
    names = ("position", "ID") if positions_lead else ("ID", "position")

    partner = np.full(n_model, -1)
    partner[first.model] = first.target
    in_both = partner[second.model] >= 0
    if not in_both.any() or (partner[second.model] == second.target)[in_both].mean() < MIN_AGREEMENT:
        return found, first, names[0]
    # A site that only the new data repeat has no one right record. One that the model repeats is told apart here.
    seen = np.bincount(found.model[found.fits], minlength=n_model)[second.model] > 0
    model_repeats = np.bincount(found.target[found.fits], minlength=n_target)[second.target] > 1
    extra = second.take(~in_both & ~_among(second.target, first.target, n_target) & (~seen | model_repeats))
    return found.joined(extra), first.joined(extra), " or ".join(names) if len(extra.model) else names[0]


def _require_overlap(
    matched: int, needed: int, found: VariantPairs, model: Variants, target: Variants, noun: str
) -> None:
    if matched >= needed and found.concordance >= MIN_CONCORDANCE:
        return
    share = f"{matched:,} of the {noun}'s {counted(len(model), 'variant')} ({matched / len(model):.1%})"
    first_variants = f"The {noun} starts with {_first(model)}, and the input with {_first(target)}"
    if matched >= needed:
        raise PopstructError(
            f"{share} seem to match, but {1 - found.concordance:.0%} of those found have other alleles, so the matches "
            "are probably accidents. The likely cause is another genome build or allele coding; lift the data over, "
            f"or give both the same IDs. {first_variants}"
        )
    otherwise = "Otherwise fit the model on the variants that they share (--extract). " * (noun == "model")
    raise PopstructError(
        f"too little overlap: {share} match the input by position or ID and by alleles, and at least {needed:,} must. "
        "If the two should overlap, the likely cause is another genome build with other IDs: lift the data over, or "
        f"give both the same IDs. {otherwise}{first_variants}"
    )


def _first(variants: Variants) -> str:
    first = variants.take(slice(1))
    return f"{first.id[0]} at {first.site_names()[0]}"
