"""Pairs of variants, one from a model and one from new data, that may be the same site."""

from dataclasses import dataclass

import numpy as np

from popstruct_cli.core.arrays import Array, Indices, Mask
from popstruct_cli.core.rows import PART
from popstruct_cli.core.text import LENGTH_BITS, TextColumn
from popstruct_cli.core.variants import Variants, contig_key
from popstruct_cli.kernels.parse.text import FieldTable, find_fields, join_fields

UNKNOWN, A, C, G, T = range(5)
"""Allele codes. Any other allele's code is negative."""
SPELLINGS = {"0": UNKNOWN, ".": UNKNOWN, "X": UNKNOWN, "A": A, "C": C, "G": G, "T": T}
CODE_BY_BYTE = np.array([SPELLINGS.get(chr(byte).upper(), -1) for byte in range(256)], np.int32)
MAX_AT_A_LOCUS = 16
"""A position or an ID that more variants share is a placeholder. Our choice."""
POSITION_BITS = 40


def allele_codes(*tables: Variants) -> list[Array]:
    """For each table, shape (2, variants). Equal alleles have one code in all, whatever their case."""
    columns = [column for each in tables for column in (each.allele1, each.allele2)]
    by_column = list(map(_letter_codes, columns))
    others = [join_fields([column.take(codes < 0)]) for column, codes in zip(columns, by_column, strict=True)]
    other = TextColumn.concatenate([TextColumn(column.buffer.upper(), column.spans) for column in others])
    codes = np.concatenate(by_column)
    codes[codes < 0] = -1 - find_fields(other, other)
    return [
        part.reshape(2, -1) for part in np.split(codes, np.cumsum([2 * len(each) for each in tables[:-1]], dtype=int))
    ]


def _letter_codes(alleles: TextColumn) -> Array:
    """Those of SPELLINGS, and −1 for the rest."""
    codes, single = np.full(len(alleles), -1, np.int32), alleles.lengths == 1
    codes[single] = CODE_BY_BYTE[np.frombuffer(alleles.buffer, np.uint8)[alleles.spans[single] >> LENGTH_BITS]]
    return codes


def complement(codes: Indices) -> Indices:
    return np.where(codes > UNKNOWN, A + T - codes, codes)


@dataclass(frozen=True)
class VariantPairs:
    """Rows of the two tables at the same position, or with the same ID."""

    model: Indices
    target: Indices
    fits: Mask
    """Whether the alleles can be the same two."""
    swapped: Mask
    flipped: Mask
    """To the other strand."""

    def take(self, which: Mask | Indices) -> "VariantPairs":
        return VariantPairs(*(column[which] for column in vars(self).values()))

    def joined(self, other: "VariantPairs") -> "VariantPairs":
        return VariantPairs(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    def one_to_one(self) -> "VariantPairs":
        """Those that fit, and have no rival on either side."""
        fitting = self.take(self.fits)
        uses = np.bincount(fitting.model)[fitting.model] + np.bincount(fitting.target)[fitting.target]
        return fitting.take(uses == 2)

    @property
    def concordance(self) -> float:
        """Of the model's variants that are found, the share found with alleles that fit."""
        fitting, found = (int(np.count_nonzero(np.bincount(rows))) for rows in (self.model[self.fits], self.model))
        return fitting / max(found, 1)


def pairs_by_position_and_id(model: Variants, target: Variants) -> tuple[VariantPairs, VariantPairs]:
    alleles = allele_codes(model, target)
    contigs: dict[str, int] = {}
    by_position = _compare(*_join(*(position_keys(each, contigs) for each in (model, target))), *alleles)
    if len(by_position.one_to_one().model) == len(model):
        return by_position, by_position.take(np.arange(0))  # IDs have nothing to add
    return by_position, _compare(*_join(_id_keys(model, model), _id_keys(target, model)), *alleles)


def could_pair(model: Variants, target: Variants) -> Mask:
    """Which of the target's variants have a position or an ID of the model."""
    contigs, ids = dict[str, int](), FieldTable(model.id)
    places, unnamed = np.sort(np.append(position_keys(model, contigs)[1], -1)), ids.find(TextColumn.of("."))[0]

    def is_near(part: Variants) -> Mask:
        found, (rows, keys) = ids.find(part.id), position_keys(part, contigs)
        near: Mask = (found >= 0) & (found != unnamed)
        near[rows] |= places.take(places.searchsorted(keys), mode="clip") == keys
        return near

    return target.where(is_near, PART)


def position_keys(variants: Variants, contigs: dict[str, int]) -> tuple[Indices, Indices]:
    """The rows that have a position, and a key for each. `contigs` numbers the contigs across calls."""
    numbers = np.array([contigs.setdefault(contig_key(name), len(contigs)) for name in variants.contig_names])
    contig = numbers[variants.contig]
    rows = np.flatnonzero((variants.position > 0) & (contig != contigs.get("0", -1)))
    return rows, (contig << POSITION_BITS ^ variants.position)[rows]


def _id_keys(variants: Variants, model: Variants) -> tuple[Indices, Indices]:
    """The rows with an ID that the model has, and the model's first row with that ID."""
    keys = find_fields(variants.id, model.id)
    rows = np.flatnonzero((keys >= 0) & (keys != find_fields(TextColumn.of("."), model.id)[0]))
    return rows, keys[rows]


def _join(model: tuple[Indices, Indices], target: tuple[Indices, Indices]) -> tuple[Indices, Indices]:
    """Every pair of rows with equal keys."""
    (model_rows, wanted), (target_rows, keys) = (_by_key(*each) for each in (model, target))
    first = np.searchsorted(keys, wanted)
    counts = np.searchsorted(keys, wanted, side="right") - first
    counts[counts > MAX_AT_A_LOCUS] = 0
    places = np.arange(counts.sum()) + np.repeat(first - np.cumsum(counts) + counts, counts)
    return np.repeat(model_rows, counts), target_rows[places]


def _by_key(rows: Indices, keys: Indices) -> tuple[Indices, Indices]:
    order = np.argsort(keys)
    return rows[order], keys[order]


def _compare(model: Indices, target: Indices, model_alleles: Indices, target_alleles: Indices) -> VariantPairs:
    expected, found = model_alleles[:, model], target_alleles[:, target]
    unknown = found == UNKNOWN  # as PLINK writes an allele that no sample carries

    def agree(alleles: Indices) -> Mask:
        equal = (found == alleles) | unknown
        return equal[0] & equal[1]

    same, swapped = agree(expected), agree(expected[::-1])
    other_strand, snp = complement(expected), (expected[0] > UNKNOWN) & (expected[1] > UNKNOWN)
    flipped_and_swapped = agree(other_strand[::-1])
    flipped = snp & ~same & ~swapped & (agree(other_strand) | flipped_and_swapped)
    fits = (same | swapped | flipped) & ~(unknown[0] & unknown[1])
    return VariantPairs(model, target, fits, np.where(flipped, flipped_and_swapped, swapped & ~same), flipped)
