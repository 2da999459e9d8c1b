"""ZZ′ in bytes, for variants that share a divisor.

Count the rarer allele, and let c be the whole number nearest to its mean, and a the mean less c. Write a call as
t = copies − c, or 0 if it is missing, and let o be 1 where there is a call. With w = 1 / divisor²,

    ZZ′ = Σ w t t′ + S + S′,  where  S = Σ (1 − o) p′ − 1 Σ p′  and  p = w a (t − a o / 2).

For each w the first sum has small whole numbers, so a row of a table holds 64 columns in the room of 16 floats.
S costs in proportion to the missing calls, whose p are rounded to 16 bits.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from popstruct_cli.core.arrays import Bytes, Floats, Indices, Singles
from popstruct_cli.core.calls import COPIES_BY_CODE, MISSING, NO_COPIES, ONE_COPY, Block
from popstruct_cli.core.rows import even_spans
from popstruct_cli.kernels.aligned import aligned_zeros
from popstruct_cli.kernels.genotype.calls import LOW_BITS, missing_bits, row_word, store_word
from popstruct_cli.kernels.genotype.products import NARROW, PackedMatrix
from popstruct_cli.kernels.genotype.regrouped import STEP, TABLES, regrouped, word_of
from popstruct_cli.kernels.jit import simd
from popstruct_cli.kernels.jit.loader import helper, kernel

COLUMNS = 64
TABLE_BYTES = (256 + 21) * COLUMNS
STRETCH_STEPS = 64
"""Steps whose p stay in cache."""
ROWS_AT_ONCE, LARGEST_ROW = 64, 508
"""Of p, in whole units, so that their sum fits in 16 bits."""


@dataclass(frozen=True)
class Steps:
    """A block's variants, in steps that each have one divisor and one c."""

    variants: Indices
    """Shape (steps, STEP); -1 for padding."""
    kinds: Floats
    """The divisor, negative where c is 1."""

    @classmethod
    def of(cls, mean: Floats, divisor: Floats, chosen: Indices | slice = slice(None)) -> "Steps":
        kinds = np.where(np.round(mean[chosen]) == 1, -divisor[chosen], divisor[chosen])
        kinds = kinds[order := np.argsort(kinds, kind="stable")]
        place = (np.arange(len(order)) - kinds.searchsorted(kinds)) % STEP
        step = np.cumsum(place == 0) - 1
        variants = np.full((step[-1] + 1, STEP), -1)
        variants[step, place] = np.arange(len(mean))[chosen][order]
        return cls(variants, kinds[place == 0])

    @property
    def order(self) -> Indices:
        return self.variants[self.variants >= 0]


def empty_half(n_samples: int) -> Floats:
    """Shape (panels, samples, COLUMNS): a matrix that gives ZZ′ when its transpose is added to it."""
    return np.zeros((-(-n_samples // COLUMNS), n_samples, COLUMNS))


def whole_of(half: Floats, factor: float) -> Singles:
    m = half.shape[1]
    whole = np.empty((m, m), np.float32)
    for first, panel in zip(range(0, m, COLUMNS), half, strict=True):
        rows = np.hstack(list(half[:, first : first + COLUMNS]))[:, :m]
        whole[first : first + COLUMNS] = (rows + panel.T[: len(rows)]) * factor
    return whole


class WholeCalls:
    """The t of one block, ready to be multiplied by panels of COLUMNS samples. Sums are in single precision."""

    def __init__(self, block: Block, steps: Steps, mean: Floats) -> None:
        m, n_slots = block.n_samples, steps.variants.size
        n_panels = -(-m // COLUMNS)
        self._centres, weights = (steps.kinds < 0).astype(np.int64), steps.kinds**-2.0
        self._block = Block(packed := np.empty((n_slots, n_panels * COLUMNS // 4), np.uint8), m, 0)
        self._panels = np.empty((n_panels, n_slots, COLUMNS // 4), np.uint8)
        _orient(block.packed, steps.variants, mean, self._centres, packed, self._panels)
        self._words = regrouped(packed, m)
        ends = np.append(np.diff(steps.kinds) != 0, True).view(np.uint8)
        n_missing = _end_runs(self._words, self._centres, np.zeros((2, m), np.int64), ends)
        self._weights = (ends * weights).astype(np.float32)
        self._missing = np.empty(n_missing + 1, np.uint16)
        self._stops = np.empty((-(-len(ends) // STRETCH_STEPS), m), np.int32)
        _list_missing(self._words, self._centres, self._missing, self._stops)
        self._offsets = np.where(steps.variants < 0, 0, 1 - np.abs(mean[steps.variants] - 1) - self._centres[:, None])
        self._slopes = weights[:, None] * self._offsets
        self._tables = aligned_zeros(TABLES * TABLE_BYTES, dtype=np.int8)
        self._counts = aligned_zeros(m, COLUMNS, dtype=np.int8)

    def add_products(self, panel: int, first: int, sums: Singles) -> None:
        """sums += Σ w t t′, with a row for each sample from `first` on and a column for each of the panel's."""
        calls = self._words, self._panels[panel], self._centres
        _add_dense(*calls, self._weights, first, self._tables, self._counts, sums)

    def add_to_half(self, half: Floats) -> None:
        sums, rows = aligned_zeros(*half.shape[1:]), aligned_zeros(STRETCH_STEPS * STEP, COLUMNS, dtype=np.int16)
        terms = np.stack([self._slopes, -self._slopes * self._offsets / 2], axis=-1).reshape(-1, 2)
        unit = 2 * np.abs(terms).max() / LARGEST_ROW or 1.0
        # At random, or like variants would all round the same way.
        rounded = np.floor(terms / unit + np.random.default_rng(0).random(terms.shape)).astype(np.int16)
        of_all = self._sum_of_p(terms, len(half))
        for panel, total in enumerate(half):
            lower = sums[COLUMNS * panel :]
            self.add_products(panel, COLUMNS * panel, lower)
            lower[:COLUMNS] /= 2  # the transpose brings the other half
            if len(self._missing) > 1:
                _add_sparse(self._panels[panel], self._centres, rounded, unit, self._missing, self._stops, rows, sums)
            _move(sums, of_all[panel], total)

    def _sum_of_p(self, terms: Floats, n_panels: int) -> Floats:
        """Shape (panels, COLUMNS). `terms` are the factors of t and o in each variant's p."""
        levels = terms[:, :1] * (COPIES_BY_CODE - self._centres.repeat(STEP)[:, None]) + terms[:, 1:]
        levels[:, MISSING] = 0
        total = np.zeros((n_panels * COLUMNS, NARROW))
        for span in even_spans(len(levels), STRETCH_STEPS * STEP):
            part = PackedMatrix(self._block.part(span.start, span.stop), levels[span])
            part.add_times(np.ones((part.n_variants, 1)), total[: part.n_samples])
        return total[:, 0].reshape(n_panels, COLUMNS).copy()


@kernel
def _orient(source: Bytes, variants: Indices, mean: Floats, centres: Indices, packed: Bytes, panels: Bytes) -> None:
    """Copy the variants, whole and by panel, so that they count the rarer allele. Padding has c copies."""
    for step in range(len(variants)):
        for slot in range(STEP):
            variant, row = variants[step, slot], STEP * step + slot
            for byte in range(0, packed.shape[1], 8):
                word = (ONE_COPY if centres[step] else NO_COPIES) * LOW_BITS
                if variant >= 0:
                    word = row_word(source[variant], byte)
                    word ^= 3 * (~(word ^ word >> 1) & LOW_BITS) if mean[variant] > 1 else 0
                store_word(packed, row * packed.shape[1] + byte, word)
                store_word(panels, 16 * (byte // 16 * len(packed) + row) + byte % 16, word)


@kernel
def _end_runs(words: Indices, centres: Indices, squares: Indices, ends: Bytes) -> int:
    """End a run of steps before any sample's Σ t², which bounds every Σ t t′, outgrows a byte. Counts missing calls."""
    n_missing, of_run, of_step = 0, squares[0], squares[1]
    for step in range(len(words)):
        largest, of_two = 0, 1 if centres[step] else 4
        for sample in range(len(of_run)):
            word = word_of(words, step, sample)
            n_missing += simd.popcount(missing_bits(word))
            one_away = word >> 1 & (word if centres[step] else ~word) & LOW_BITS
            of_step[sample] = simd.popcount(one_away) + of_two * simd.popcount(~(word | word >> 1) & LOW_BITS)
            of_run[sample] += of_step[sample]
            largest = max(largest, of_run[sample])
        if step and (ends[step - 1] or largest > 127):
            ends[step - 1] = 1
            for sample in range(len(of_run)):
                of_run[sample] = of_step[sample]
    return n_missing


@kernel
def _list_missing(words: Indices, centres: Indices, missing: NDArray[np.uint16], stops: NDArray[np.int32]) -> None:
    """Each sample's missing calls in each stretch. In `words` they become c copies."""
    count = 0
    for stretch in range(len(stops)):
        for sample in range(stops.shape[1]):
            for step in range(STRETCH_STEPS * stretch, min(STRETCH_STEPS * (stretch + 1), len(words))):
                bits, first = missing_bits(word_of(words, step, sample)), STEP * (step % STRETCH_STEPS)
                words[step, sample] ^= bits * (MISSING ^ (ONE_COPY if centres[step] else NO_COPIES))
                missing[count] = first + (simd.trailing_zeros(bits) >> 1)  # no branch, as most words have 0 or 1
                count += bits != 0
                while bits := bits & bits - 1:
                    missing[count] = first + (simd.trailing_zeros(bits) >> 1)
                    count += 1
            stops[stretch, sample] = count


@helper
def _decode(panel: Bytes, variant: int, centre: int) -> tuple[simd.Vector, simd.Vector]:
    """t and o for COLUMNS samples."""
    four = simd.convert(simd.load(panel, 16 * variant, 16), np.int32)
    four |= four << 12
    four |= four << 6
    low, high = simd.reinterpret(four & 0x01010101, np.int8), simd.reinterpret(four >> 1 & 0x01010101, np.int8)
    called = low ^ 1 | high
    return (low ^ 1) - high + (called & centre ^ called), called


@helper
def _fill_table(panel: Bytes, variant: int, centre: int, tables: NDArray[np.int8], start: int) -> None:
    """With −t t′, since a byte holds −128. Codes 0, 2 and 3 stand for 2, 1 and 0 copies."""
    t0, t1 = _decode(panel, variant, centre)[0], _decode(panel, variant + 1, centre)[0]
    t2, t3 = _decode(panel, variant + 2, centre)[0], _decode(panel, variant + 3, centre)[0]
    sum3 = (t0 + t1 + t2 + t3) * (centre - 2)
    for code3 in 0, 2, 3:
        sum2 = sum3
        for code2 in 0, 2, 3:
            sum1 = sum2
            for code1 in 0, 2, 3:
                at = start + COLUMNS * (64 * code3 + 16 * code2 + 4 * code1)
                simd.store(tables, at, sum1)
                simd.store(tables, at + 2 * COLUMNS, sum1 + t0)
                simd.store(tables, at + 3 * COLUMNS, sum1 + t0 + t0)
                sum1 += t1
            sum2 += t2
        sum3 += t3


@helper
def _look_up(tables: NDArray[np.int8], word: int, found: simd.Vector) -> simd.Vector:
    for table in range(TABLES):
        found += simd.load(tables, table * TABLE_BYTES + COLUMNS * (word >> 8 * table & 255), 64)
    return found


@kernel
def _add_dense(
    words: Indices,
    panel: Bytes,
    centres: Indices,
    weights: Singles,
    first: int,
    tables: NDArray[np.int8],
    counts: NDArray[np.int8],
    sums: Singles,
) -> None:
    """A step with a weight ends its run."""
    for step in range(len(words)):
        for table in range(TABLES):
            _fill_table(panel, STEP * step + 4 * table, centres[step], tables, table * TABLE_BYTES)
        weight = weights[step]
        if weight:
            for row in range(len(sums)):
                at = COLUMNS * row
                count = _look_up(tables, word_of(words, step, first + row), simd.load(counts, at, 64))
                simd.store(sums, at, simd.load(sums, at, 64) - simd.convert(count, np.float32) * weight)
                simd.store(counts, at, simd.splat(0, np.int8, 64))
        else:
            for row in range(len(sums)):
                at = COLUMNS * row
                simd.store(counts, at, _look_up(tables, word_of(words, step, first + row), simd.load(counts, at, 64)))


@kernel
def _add_sparse(
    panel: Bytes,
    centres: Indices,
    terms: NDArray[np.int16],
    unit: float,
    missing: NDArray[np.uint16],
    stops: NDArray[np.int32],
    rows: NDArray[np.int16],
    sums: Singles,
) -> None:
    """sums += Σ (1 − o) p′, for the factors of t and o in whole `unit`s."""
    start = 0
    for stretch in range(len(stops)):
        first = len(rows) * stretch
        for variant in range(first, min(first + len(rows), len(terms))):
            t, called = _decode(panel, variant, centres[variant // STEP])
            p = simd.convert(t, np.int16) * terms[variant, 0] + simd.convert(called, np.int16) * terms[variant, 1]
            simd.store(rows, COLUMNS * (variant - first), p)
        for sample in range(len(sums)):
            while start < stops[stretch, sample]:
                at, row = COLUMNS * sample, simd.splat(0, np.int16, 64)
                stop = min(stops[stretch, sample], start + ROWS_AT_ONCE)
                for entry in range(start, stop):
                    row += simd.load(rows, COLUMNS * simd.total(simd.load(missing, entry, 1)), 64)
                simd.store(sums, at, simd.load(sums, at, 64) + simd.convert(row, np.float32) * unit)
                start = stop


@kernel
def _move(sums: Singles, less: Floats, total: Floats) -> None:
    for at in range(0, sums.size, COLUMNS):
        row = simd.convert(simd.load(sums, at, 64), np.float64) - simd.load(less, 0, 64)
        simd.store(total, at, simd.load(total, at, 64) + row)
        simd.store(sums, at, simd.splat(0, np.float32, 64))
