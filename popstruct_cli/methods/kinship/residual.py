"""Relatives as entries of K that the axes do not explain.

A family makes an axis of its own, which then explains the family away. So kinship and axes are fitted in turns: KING's
estimate, which needs no axes, comes off K first, and each turn takes off what the axes leave between related pairs.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from popstruct_cli.core.arrays import Floats, Indices, Mask
from popstruct_cli.core.choices import DEFAULT_ALPHA, THIRD_DEGREE
from popstruct_cli.core.rows import even_spans
from popstruct_cli.engine.passes import Engine
from popstruct_cli.methods.factors.fit import Factors, decompose, fit_factors, refine
from popstruct_cli.methods.factors.whitened import PairValues, Whitened
from popstruct_cli.methods.kinship.mismatch import BAND, TILE, is_blind_to_king, pairs_by_mismatch, tiles_among
from popstruct_cli.methods.kinship.relatives import drifted_axes, unrelated_first
from popstruct_cli.methods.pca.covariance import Covariance
from popstruct_cli.methods.qc.false_discoveries import least_significant

CANDIDATE_SD = 3
"""How far out a pair must lie to be followed through the turns."""
FALSE_LINKS, FALSE_LINKS_BY_KING = 0.01, 0.05
"""The false discovery rates: of any pairs, and of those that KING has proposed too."""
LOWER_TAIL, NULL_PAIRS = 0.002, 100_000
"""The noise is read from this quantile of so many pairs. Relatives are in the other tail, and a tail, unlike the
middle, shows the noise within populations, which is the larger."""
MIN_PAIRS_IN_TAIL = 5
MAX_NOISE = 0.1
"""That of 100 independent variants. With fewer, as at one locus, chance makes strangers identical."""
KING_REFUTED = 1 / 3
"""F1 hybrids and paralogues raise KING's estimate and leave no residual. A true pair keeps more than this of it."""
HOMOZYGOUS = 0.05
"""With fewer heterozygotes than this share of its variance, a sample is an inbred line or pseudo-haploid."""
INBREEDING_MARGIN, DEME_MISMATCH, MAX_DOUBTFUL_SHARE, NEAR_IDENTICAL = 0.1, 0.4, 1 / 3, 0.9
"""See `_are_demes`. The first two are for the error of the heterozygosity."""
SUSPECTS = 256
"""Samples taken from the ends of each axis, where K is not held."""
MAX_TURNS, SETTLED_SHARE = 8, 0.02


@dataclass(frozen=True)
class Links:
    """Pairs that are followed, with the residual of each among the whitened samples."""

    pairs: PairValues
    linked: Mask
    kinship: Floats
    """A rough estimate."""
    founders: Mask
    """Samples with no close link between them."""
    scores: Floats
    """Each sample's position on the axes that the residuals are net of."""

    @property
    def related(self) -> PairValues:
        return self.pairs.take(self.linked)


def fit_with_relatives(
    covariance: Covariance, king: PairValues, least_kinship: float = np.inf
) -> tuple[Factors, Links, list[Floats]]:
    """Axes that no family makes, the relatives, and sets of the axes of drifted populations.

    Pairs that may reach `least_kinship` are followed too.
    """
    start, turns, drifted = Whitened.start(covariance), 0, list[Floats]()
    noise, involved = start.noise.copy(), np.union1d(king.first, king.second)
    noise[involved] = start.outbred_noise[involved]  # as KING takes it to be
    single = start.outbred_noise / start.calls.noise_factor
    king = replace(king, values=2 * king.values * np.sqrt(single[king.first] * single[king.second]))
    if len(king := king.joined(pairs_by_mismatch(start))):
        factors = decompose(replace(start, noise=noise, kin=king), DEFAULT_ALPHA, None, rough=True)
        # KING's estimate has no drift in it. The turns will take the drift of a lone family for more kinship.
        axes = drifted_axes(factors)
        drifted.append(axes[:, (np.arange(axes.shape[1]) == 0) | ((axes[involved] ** 2).sum(axis=0) > 0.5)])
    else:
        factors = fit_factors(start, rough=True)
    entries, null, expected = _candidates(factors, king, least_kinship)
    if _too_noisy(factors, null):
        nothing = replace(factors, whitened=start, count=0)
        return nothing, _links(nothing, nothing.signal, PairValues(), null, np.empty(0))[0], []
    refilled = expected > 0
    while True:
        links, kept = _links(factors, factors.signal, entries, null, expected)
        for _ in range(2 * (not links.founders.all())):
            links, kept = _links(factors, _shown_by(links.founders, factors), entries, null, expected)
        settled = np.count_nonzero(kept != refilled) <= SETTLED_SHARE * kept.sum() and (turns or not len(king))
        if settled or turns == MAX_TURNS:
            return factors, links, [*drifted, drifted_axes(factors)]
        root, pairs = np.sqrt(factors.whitened.level), links.pairs
        kin = replace(pairs, values=pairs.values * root[pairs.first] * root[pairs.second]).take(kept)
        whitened = refine(replace(factors, whitened=replace(factors.whitened, kin=kin)))[0]
        factors, refilled, turns = decompose(whitened, DEFAULT_ALPHA, factors, rough=True), kept, turns + 1


def _shown_by(founders: Mask, factors: Factors) -> Floats:
    """The signal of those combinations of the axes that unrelated samples show by themselves.

    Large families make axes even once their kinship is off K, since two of them are as alike as their few parents.
    """
    if founders.all() or not factors.count:
        return factors.signal
    whitened = replace(factors.whitened, kin=PairValues())
    basis, triangle = np.linalg.qr(np.hstack([whitened.mean, factors.axes]) * founders[:, None])
    values, rotation = np.linalg.eigh(basis[:, 1:].T @ whitened.uncentred_times(basis[:, 1:]))
    combinations = np.linalg.lstsq(triangle[1:, 1:], rotation)[0]
    # The more an axis rests on relatives, the more of its size among the others is luck: up to twice the bar.
    on_founders = 1 / np.maximum((combinations**2).sum(axis=0), 1)
    shown = values - 1 > (factors.edge - 1) * np.sqrt(founders.mean()) * (2 - on_founders)
    span = np.linalg.qr(combinations[:, shown])[0]
    variances, rotation = np.linalg.eigh(span.T * np.maximum(factors.values - 1, 0) @ span)
    return (factors.axes @ span @ rotation * np.sqrt(np.maximum(variances, 0)))[:, ::-1]


def links_left(factors: Factors) -> PairValues:
    """The pairs that stand out in a fit that has taken no kinship off, and share more than two of one deme would."""
    whitened, (entries, null, expected) = factors.whitened, _candidates(factors, PairValues(), np.inf)
    if _too_noisy(factors, null):
        return PairValues()
    links = _links(factors, factors.signal, entries, null, expected)[0].related
    ends = np.array([links.first, links.second])
    shared = links.values * np.sqrt(whitened.level[ends].prod(axis=0))
    return links.take((1 - DEME_MISMATCH) * shared > _inbreeding(whitened)[ends].min(axis=0))


def _inbreeding(whitened: Whitened) -> Floats:
    """What each sample's two genomes share beyond the axes, in the units of what two samples share."""
    return (whitened.noise - whitened.outbred_noise) / whitened.calls.noise_factor


def _too_noisy(factors: Factors, null: PairValues) -> bool:
    noise = _noise_sd(_residuals(factors, null, *_explained(factors, factors.signal)))
    return bool(max(noise, factors.covariance.n_variants**-0.5) > MAX_NOISE)


def _explained(factors: Factors, signal: Floats) -> tuple[Floats, Floats]:
    """A and B such that AB′ is the part of the scaled K that the mean and the axes account for."""
    whitened = factors.whitened
    mean, image, (lacking, minus) = whitened.mean, whitened.image_of_mean, whitened.lacking
    left = np.hstack([mean, image - mean * (mean.T @ image + 1), signal, lacking])
    return left, np.hstack([image, mean, signal, -minus])


def tile_bytes(n_samples: int, engine: Engine) -> int:
    """A tile's entries for each thread, a band of its residuals, and the pairs at random."""
    size = min(n_samples, TILE)
    return 8 * size * (engine.resources.threads * size + 4 * BAND) + 64 * min(size**2, NULL_PAIRS)


def _tiles(factors: Factors, king: PairValues) -> Iterator[Indices]:
    """Sets of samples within which every pair is looked at. The first is a fair draw."""
    covariance = factors.covariance
    if covariance.is_held:
        yield np.arange(covariance.size)
        return
    yield np.sort(np.random.default_rng(covariance.seed).permutation(covariance.size)[:TILE])
    for span in even_spans(len(king), TILE // 2):
        yield np.union1d(king.first[span], king.second[span])
    for squares in factors.axes.T**2:
        if squares[ends := np.argsort(-squares)[:SUSPECTS]].sum() > 0.5:
            yield np.sort(ends)
    # Where only memory kept K from being held, nobody is left out.
    yield from tiles_among(np.flatnonzero(is_blind_to_king(factors.whitened) | covariance.thorough))


def _candidates(factors: Factors, king: PairValues, least_kinship: float) -> tuple[PairValues, PairValues, Floats]:
    """K's entries for the pairs worth following and for pairs at random, and KING's value for each of the first."""
    covariance, whitened = factors.covariance, factors.whitened
    left, right = _explained(factors, _shown_by(unrelated_first(king, whitened.calls.rate), factors))
    size, null, least = covariance.size, PairValues(), 0.0
    proposed = np.maximum(king.first, king.second) * size + np.minimum(king.first, king.second)
    factor = np.sqrt(whitened.calls.noise_factor)
    codes, values = list[Indices](), list[Floats]()
    for rows in _tiles(factors, king):
        matrix, scale = covariance.among(rows), whitened.scale[rows]
        if not len(null):
            first, second = _some_pairs(len(rows), covariance.seed)
            null = PairValues(rows[first], rows[second], matrix[first, second])
            least = CANDIDATE_SD * _noise_sd(_residuals(factors, null, left, right))
        for band in even_spans(len(rows), BAND):
            later, earlier = rows[band], rows[: band.stop]
            residual = (
                matrix[band, : band.stop] * scale[band, None] * scale[: band.stop] - left[later] @ right[earlier].T
            )
            wanted = residual > np.minimum(least, least_kinship / factor[later, None] / factor[earlier] / 2)
            inside = proposed[np.isin(proposed // size, later) & np.isin(proposed % size, earlier)]
            wanted[later.searchsorted(inside // size), earlier.searchsorted(inside % size)] = True
            row, column = np.nonzero(wanted & (later[:, None] > earlier))
            codes.append(later[row] * size + earlier[column])
            values.append(matrix[band][row, column])
    distinct, places = np.unique(np.concatenate(codes), return_index=True)
    expected = np.zeros(len(distinct))
    expected[distinct.searchsorted(proposed)] = king.values
    return PairValues(*np.divmod(distinct, size), np.concatenate(values)[places]), null, expected


def _some_pairs(size: int, seed: int) -> tuple[Indices, Indices]:
    if size * (size - 1) // 2 <= NULL_PAIRS:
        first, second = np.tril_indices(size, -1)
        return first, second
    random = np.random.default_rng(seed)
    first = random.integers(size, size=NULL_PAIRS)
    return first, (first + random.integers(1, size, size=NULL_PAIRS)) % size


def _residuals(factors: Factors, entries: PairValues, left: Floats, right: Floats) -> Floats:
    scale = factors.whitened.scale
    parts = (
        np.einsum("ij,ij->i", left[entries.first[span]], right[entries.second[span]])
        for span in even_spans(len(entries), 8192)
    )
    return entries.values * scale[entries.first] * scale[entries.second] - np.concatenate([np.empty(0), *parts])


def _noise_sd(residuals: Floats) -> float:
    rank = min(max(MIN_PAIRS_IN_TAIL, int(LOWER_TAIL * len(residuals))), max(len(residuals) // 6, 1))
    tail = np.median(residuals) - np.partition(residuals, rank - 1)[rank - 1]
    return max(tail / max(-NormalDist().inv_cdf((rank - 0.5) / len(residuals)), 0.5), 1e-9)


def _links(
    factors: Factors, signal: Floats, entries: PairValues, null: PairValues, expected: Floats
) -> tuple[Links, Mask]:
    """The links, and the pairs whose residual is to come off K."""
    whitened, first, second, explained = factors.whitened, entries.first, entries.second, _explained(factors, signal)
    residual, size = _residuals(factors, entries, *explained), factors.covariance.size
    z, n_pairs = residual / _noise_sd(_residuals(factors, null, *explained)), size * (size - 1) // 2
    shared = residual * np.sqrt(whitened.level[first] * whitened.level[second])
    by_king = (expected > 0) & (shared > KING_REFUTED * expected)
    stands_out = z >= max(least_significant(z, n_pairs, FALSE_LINKS), CANDIDATE_SD)
    variance = np.maximum(whitened.noise / whitened.calls.noise_factor, 1e-9)
    correlation = shared / np.sqrt(variance[first] * variance[second])
    stands_out &= ~_are_demes(whitened, replace(entries, values=shared), stands_out) | (correlation > NEAR_IDENTICAL)
    linked = stands_out | (by_king & (z >= least_significant(z, n_pairs, FALSE_LINKS_BY_KING)))
    founders = unrelated_first(entries.take(by_king | (linked & (correlation / 2 > THIRD_DEGREE))), whitened.calls.rate)
    links = Links(replace(entries, values=residual), linked, correlation / 2, founders, factors.positions(signal))
    return links, stands_out | by_king


def _are_demes(whitened: Whitened, shared: PairValues, stands_out: Mask) -> Mask:
    """Pairs from a population that gave too few samples to make an axis.

    Such a pair shares no more than each sample's two genomes do. That can also be true of relatives whose heterozygotes
    were lost in calling. So it counts where it is the rule, or where the two amounts match and are the pair's own.
    """
    ends, inbreeding = np.array([shared.first, shared.second]), _inbreeding(whitened)
    surely = inbreeding - INBREEDING_MARGIN * whitened.noise / whitened.calls.noise_factor
    within = shared.values < surely[ends].min(axis=0)
    homozygous = (whitened.outbred_noise < HOMOZYGOUS * whitened.noise)[ends].all(axis=0)
    is_the_rule = len(np.unique(ends[:, stands_out & within & ~homozygous])) > MAX_DOUBTFUL_SHARE * len(surely)
    mismatch = np.abs((inbreeding - np.median(inbreeding))[ends] - shared.values).max(axis=0)
    return np.asarray((within & is_the_rule) | ((mismatch < DEME_MISMATCH * shared.values) & ~homozygous))
