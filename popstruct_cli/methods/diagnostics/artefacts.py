"""Axes that are not ancestry.

Ancestry moves every variant a little, in a direction of its own. An inversion, a sex-linked region or a batch with
swapped alleles moves a few a lot, and lost heterozygotes move all of them towards one allele. So take that part out of
the loadings: an axis that then sinks into the noise was made by it.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from popstruct_cli.core.arrays import Array, Floats, Indices, Mask
from popstruct_cli.core.rows import even_spans
from popstruct_cli.kernels.genotype.stretches import high_scoring_stretches
from popstruct_cli.methods.factors.fit import Factors
from popstruct_cli.methods.pca.matrix import GenotypeMatrix

AXES_AT_ONCE = 32
"""Only axes with like eigenvalues mix, so more are examined in groups."""
CHI_SQUARE_MEDIAN = 0.455
INFLATION, MAX_SQUARE = 6, 60
"""A stretch scores the log-likelihood ratio of loadings with so many times the usual variance; none counts for more
than MAX_SQUARE times it. Chosen on real inversions and long-range LD."""
CHANCE_STRETCHES = 2
"""The logarithm of a bound on how many stretches an axis has by chance. One alone makes no artefact."""
MIN_PART = 0.1
"""Of the strongest stretch's share of the axis. Lesser ones are ordinary LD, or are found in the next round."""
MIN_REGION_VARIANTS, RAISED, MIN_RAISED_SHARE = 5, 4, 0.25
"""A region has so many variants, and so large a share of them at RAISED times the usual square. Any other stretch is
scattered variants that happen to lie near each other."""
MAX_VARIANTS_SHARE, MIN_VARIANTS = 1 / 3, 100
"""With a larger share, or among fewer in all, the variants are the data, and no exception to them."""
MIN_EVENNESS = 0.25
"""The other loadings' median square, over that of normal ones. Real artefacts have about 1. An axis within a deeply
split group has under 0.1, since few variants vary there."""
MIN_CARRIERS, MANY_CARRIERS, SHARE_AMONG_FEW = 8, 20, 0.85
"""An axis on few samples has few variants behind it as a matter of course: the rare alleles that they share. Below the
first number that says nothing, and below the second those variants must be nearly all that there is to it."""


@dataclass(frozen=True)
class Evidence:
    """What it takes to call an axis an artefact."""

    share: float
    """Of its eigenvalue's excess over noise, that the part accounts for."""
    strength: float = 1
    """That excess, as a multiple of the edge's."""


BEFORE_PRUNING = Evidence(0.7, 1.5)
"""Ordinary LD reaches shares of 0.9 in dense human data, but hardly leaves the edge."""
FOR_A_REFIT = Evidence(0.25)
"""The variants go and the fit is repeated, so a mistake costs little. Pruned noise reaches about 0.2."""
FOR_A_VERDICT = Evidence(0.5)


@dataclass(frozen=True)
class Artefact:
    direction: Floats
    """Of unit length, as a combination of the axes."""
    share: float
    regions: Indices
    """Shape (regions, 2): starts and stops among the variants, the strongest first."""
    scattered: Indices

    @property
    def is_allele_bias(self) -> bool:
        """Whether all variants make it, by leaning to the commoner or the reference allele."""
        return not (len(self.regions) or len(self.scattered))


def examining_bytes(n_variants: int, n_axes: int) -> int:
    """The loadings and what is left of them, and a few columns for one axis."""
    return n_variants * (8 * min(n_axes, AXES_AT_ONCE) + 64)


def find_artefacts(factors: Factors, evidence: Evidence) -> list[Artefact]:
    """Their directions are orthogonal."""
    data, found = factors.covariance.data, list[Artefact]()
    if data.shape[1] < MIN_VARIANTS:
        return found
    data.engine.resources.require(examining_bytes(data.shape[1], factors.count), "examining the loadings")
    for span in even_spans(factors.count, AXES_AT_ONCE):
        columns = factors.axes[:, span] * factors.whitened.scale[:, None]
        loadings = data.transposed_times(columns, "Examining loadings")
        loadings /= _noise_of_loadings(data)[:, None]
        space = np.eye(factors.count)[:, span]
        sparse = list(_from_few_variants(factors, space, loadings, evidence))
        others = complement(space.T @ directions_of(sparse, factors.count))
        found += [*sparse, *_from_allele_bias(factors, space @ others, loadings @ others.astype(np.float32))]
    return found


def directions_of(artefacts: list[Artefact], n_axes: int) -> Floats:
    return np.array([each.direction for each in artefacts]).reshape(len(artefacts), n_axes).T


def complement(directions: Floats) -> Floats:
    """Orthonormal columns that span what these orthonormal ones do not."""
    return np.linalg.qr(directions, "complete")[0][:, directions.shape[1] :]


def _noise_of_loadings(data: GenotypeMatrix) -> Array:
    """Each variant's relative standard deviation, which its missing calls and its scaling set."""
    variance = data.variant_counts.called * data.mean * (2 - data.mean) / data.divisor**2
    variance *= data.variant_counts.quality
    return np.sqrt(variance / variance.mean()).astype(np.float32)


def _by_what_is_left(left: Array) -> Floats:
    """The combinations of the axes, from the one that is weakest in what is left of the loadings."""
    return np.linalg.eigh((left.T @ left).astype(np.float64))[1]


def _share_if_it_sinks(factors: Factors, direction: Floats, lost: float, evidence: Evidence) -> float:
    """The share of an axis's excess that is `lost` with a part of its loadings; 0 if that is no evidence."""
    excess, edge = float(direction**2 @ factors.values) - 1, factors.edge - 1
    sinks = excess > evidence.strength * edge and excess - lost < edge and lost > evidence.share * excess
    return min(lost / excess, 1) if sinks else 0


def _from_few_variants(factors: Factors, space: Floats, loadings: Array, evidence: Evidence) -> Iterator[Artefact]:
    contig = factors.covariance.data.genotypes.variants.contig
    outlying = np.any([_covered(_stretches(_squares(each), contig), len(contig)) for each in loadings.T], axis=0)
    if not outlying.any() or outlying.all():
        return
    for combination in _by_what_is_left(loadings[~outlying]).T:
        along, direction = loadings @ combination, space @ combination
        stretches = _stretches(squares := _squares(along), contig)
        inside = _covered(stretches, len(contig))
        carriers = 1 / ((factors.axes @ direction) ** 4).sum()
        if not 0 < inside.mean() <= MAX_VARIANTS_SHARE or carriers < min(MIN_CARRIERS, len(factors.axes) / 3):
            continue
        rest = along[~inside] ** 2
        if np.median(rest) < MIN_EVENNESS * CHI_SQUARE_MEDIAN * rest.mean():
            continue
        lost = float(np.mean(along**2) - rest.mean())
        share = _share_if_it_sinks(factors, direction, lost, evidence)
        if squares[inside].mean() > INFLATION and share > SHARE_AMONG_FEW * (carriers < MANY_CARRIERS):
            yield Artefact(direction, share, *_regions_and_scattered(stretches, squares))


def _squares(loadings: Array) -> Floats:
    """Squared loadings, in units of the usual one, which is at least that of noise."""
    squares = loadings.astype(np.float64) ** 2
    return squares / max(np.median(squares) / CHI_SQUARE_MEDIAN, 1)


def _scores(squares: Floats) -> Floats:
    return (np.minimum(squares, MAX_SQUARE) * (1 - 1 / INFLATION) - np.log(INFLATION)) / 2


def _least_score(n_variants: int) -> float:
    return max(np.log(n_variants) - CHANCE_STRETCHES, np.log(INFLATION) + CHANCE_STRETCHES)


def _stretches(squares: Floats, contig: Array) -> Indices:
    return high_scoring_stretches(_scores(squares), contig, _least_score(len(squares)))


def _covered(stretches: Indices, n_variants: int) -> Mask:
    starts, stops = (np.bincount(each, minlength=n_variants + 1) for each in stretches.T)
    return np.cumsum(starts - stops)[:-1] > 0


def _regions_and_scattered(stretches: Indices, squares: Floats) -> tuple[Indices, Indices]:
    def sums(values: Array) -> Floats:
        return np.diff(np.append(0, np.cumsum(values))[stretches])[:, 0]

    excess, lengths = sums(squares - 1), np.diff(stretches)[:, 0]
    is_region = (lengths >= MIN_REGION_VARIANTS) & (sums(squares > RAISED) >= MIN_RAISED_SHARE * lengths)
    if excess[is_region].sum() < excess[~is_region].sum():  # among many scattered variants, a few meet by chance
        is_region &= sums(squares > RAISED) >= 2 * MIN_REGION_VARIANTS
    strongest_first = np.argsort(-excess, kind="stable")
    regions = strongest_first[(is_region & (excess > MIN_PART * excess.max()))[strongest_first]]
    if excess[~is_region].sum() < MIN_PART * excess.sum():
        return stretches[regions], np.empty(0, np.int64)
    return stretches[regions], np.flatnonzero(_covered(stretches[~is_region], len(squares)) & (squares > RAISED))


def _from_allele_bias(factors: Factors, space: Floats, loadings: Array) -> Iterator[Artefact]:
    data = factors.covariance.data
    lean = data.mean - 1
    heterozygous = data.variant_counts.called * (1 - lean**2) / data.divisor / _noise_of_loadings(data)
    trends = np.linalg.qr(heterozygous[:, None] * np.column_stack([np.ones_like(lean), np.sign(lean), lean]))[0]
    explained = trends.T @ loadings
    for combination in _by_what_is_left(loadings - trends.astype(np.float32) @ explained.astype(np.float32)).T:
        lost = float(((explained @ combination) ** 2).sum() / len(loadings))
        if share := _share_if_it_sinks(factors, space @ combination, lost, FOR_A_VERDICT):
            yield Artefact(space @ combination, share, np.empty((0, 2), np.int64), np.empty(0, np.int64))
