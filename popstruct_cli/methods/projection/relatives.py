"""A projected sample as a mixture of a few fitted relatives and a stranger.

The weights are those of a regression on the relatives, so a child is half of each parent and owes nothing more to its
fitted half-sibs and cousins. They come from kinship where that is known, and from the model's sketch where it is not.
"""

from dataclasses import dataclass

import numpy as np

from popstruct_cli.core.arrays import Floats, Indices, Mask
from popstruct_cli.core.rows import even_spans
from popstruct_cli.core.samples import Samples

MAX_RELATIVES = 8
SHORTLIST = 32
FALSE_MATCH_RATE = 1e-4
"""The chance that a stranger matches some fitted sample by accident. Our choice."""
MIN_SHARE = 2**-3.5
"""The lower bound of the third degree. Fitted samples have remoter kin among themselves, so that counts as ancestry."""
MAX_CHANCE = 0.075
"""Caps the standard deviation of a stranger's share, so that a parent's 0.5 stays over five of them."""
MIN_NOVELTY = 0.2
"""A candidate adds nothing if the relatives found so far leave less than this of it unexplained. Our choice."""
SAME_GENOME = 0.75
"""Halfway between a first-degree relative and the sample itself."""
BEYOND_A_CHILD = 3.5
"""The standard errors by which the sample itself must also exceed a parent's weight. Our choice."""


@dataclass(frozen=True)
class KnownRelatives:
    """Pairs of samples by `Samples.index`, in either order, and their kinship net of ancestry.

    Pairs of two fitted samples belong here too. A sample paired with itself gives (1 + inbreeding) / 2, which is
    otherwise 0.5. Absent pairs are unrelated, and pairs with samples that are neither fitted nor projected are ignored.
    """

    first: Indices
    second: Indices
    kinship: Floats


@dataclass(frozen=True)
class Candidates:
    """For each sample, a shortlist of fitted ones, and inner products of the genomes net of ancestry, on any scale."""

    member: Indices
    with_sample: Floats
    among: Floats
    """Shape (samples, shortlist, shortlist)."""
    own: Floats
    """Each sample's product with itself."""
    width: float = np.inf
    """The number of random directions that the products were measured along."""

    @property
    def sizes(self) -> Floats:
        return np.einsum("sii->si", self.among)


@dataclass(frozen=True)
class Relatives:
    """A row for each sample, and MAX_RELATIVES columns, heaviest first."""

    member: Indices
    weight: Floats
    shared: Floats
    """The share of the genome in common with the first: 0 for a stranger, and exactly 1 for that sample itself."""
    variance: Floats
    """Of the first weight."""

    @classmethod
    def none(cls, n_samples: int) -> "Relatives":
        shape = n_samples, MAX_RELATIVES
        return cls(np.zeros(shape, np.int64), np.zeros(shape), np.zeros(n_samples), np.zeros(n_samples))

    def put(self, rows: Indices | slice, found: "Relatives") -> None:
        self.member[rows], self.weight[rows], self.shared[rows] = found.member, found.weight, found.shared
        self.variance[rows] = found.variance

    def identify(self, rows: Indices | Mask, member: Indices) -> None:
        self.member[rows, 0], self.weight[rows], self.shared[rows] = member, np.eye(MAX_RELATIVES)[0], 1

    def identify_the_fitted(self, from_gaps: Floats) -> None:
        """`from_gaps` is the further variance of a weight of 1, from which variants happen to be called."""
        beyond = 0.5 + BEYOND_A_CHILD * np.sqrt(self.variance + from_gaps)
        same = self.weight[:, 0] - np.maximum(self.weight[:, 1], 0) > np.maximum(SAME_GENOME, beyond)
        same &= beyond < 1  # else the calls are too few to tell, and a weight above it is luck
        self.identify(same, self.member[same, 0])


def share_variance(unexplained: Floats, size: Floats, width: float, chance: Floats) -> Floats:
    """Of a share, from the product with itself of what is left of the sample, and that of the fitted one."""
    return np.maximum(unexplained, 0) / size / width + np.minimum(chance, MAX_CHANCE**2)


def _choose(candidates: Candidates, chance: Floats, n_members: int) -> tuple[Indices, Mask, Floats]:
    """Forward selection: the candidate tried at each step, whether it was taken, and what is left of the sample."""
    rows, sizes, width = np.arange(len(candidates.member)), candidates.sizes, candidates.width
    # A random direction has a cosine above c with a given one with a chance near (1 − c²)^(width / 2) / 8.
    least = 2 * np.log(n_members / (8 * FALSE_MATCH_RATE))
    least = width * np.expm1(least / width) if np.isfinite(width) else least

    tried, taken = np.zeros((len(rows), MAX_RELATIVES), np.int64), np.zeros((len(rows), MAX_RELATIVES), bool)
    left, among, unexplained = candidates.with_sample.copy(), candidates.among.copy(), candidates.own.copy()
    total_weight, net_gain = np.zeros(len(rows)), np.ones_like(left)
    for step in range(MAX_RELATIVES):
        # The more is accounted for, the closer the next must be: after both parents, only a child can add anything.
        # So doubtful pairs cannot add up, and one that is missing among the candidates does little harm.
        close = candidates.with_sample / sizes > MIN_SHARE + total_weight[:, None] / 4
        novel = np.einsum("sii->si", among)
        pivots = np.where(close & (novel > MIN_NOVELTY * sizes), novel, np.inf)
        best = tried[:, step] = (left / np.sqrt(pivots)).argmax(axis=1)
        product, pivot, size = left[rows, best], pivots[rows, best], sizes[rows, best]
        variance = share_variance(unexplained - product**2 / pivot, size, width, chance)
        taken[:, step] = product / np.sqrt(pivot * size) > np.maximum(MIN_SHARE, np.sqrt(least * variance))
        if not taken[:, step].any():
            break
        weight, slopes = taken[:, step] * product / pivot, among[rows, best] * (taken[:, step] / pivot)[:, None]
        unexplained -= weight * product
        total_weight += weight * net_gain[rows, best]
        net_gain -= slopes * net_gain[rows, best, None]
        left -= slopes * product[:, None]
        among -= slopes[:, :, None] * among[rows, best][:, None, :]
    return tried, taken, unexplained


def regress(candidates: Candidates, chance: Floats, n_members: int) -> Relatives:
    """On those candidates that explain enough. `chance` is the variance of a stranger's share."""
    (chosen, taken, unexplained), rows = _choose(candidates, chance, n_members), np.arange(len(chance))[:, None]
    normal = candidates.among[rows[:, :, None], chosen[:, :, None], chosen[:, None, :]]
    normal = np.where(taken[:, :, None] & taken[:, None, :], normal, np.eye(MAX_RELATIVES))
    products = taken * candidates.with_sample[rows, chosen]
    weight = np.linalg.solve(normal, products[:, :, None])[:, :, 0].astype(np.float64)
    order = rows, np.argsort(-weight, axis=1, kind="stable")
    chosen, weight, size = chosen[order], weight[order], candidates.sizes[rows, chosen][order][:, 0]

    shared = np.minimum(products[order][:, 0] / size, 0.99)
    variance = share_variance(unexplained, size, candidates.width, chance)
    return Relatives(candidates.member[rows, chosen], weight, shared, variance)


class _Pairs:
    """Twice the kinship, both ways round, between rows of the fitted samples followed by the projected ones."""

    def __init__(self, known: KnownRelatives, index: Indices) -> None:
        ends, self.size = np.stack([known.first, known.second]), len(index)
        place = np.full(max(index.max(), ends.max(initial=0)) + 1, -1)
        place[index] = np.arange(self.size)
        used = (place[ends] >= 0).all(axis=0) & np.isfinite(known.kinship)
        first, second = place[ends[:, used]]
        itself = np.arange(self.size) * (self.size + 1)
        keys = np.concatenate([first * self.size + second, second * self.size + first, itself])
        self.keys, earliest = np.unique(keys, return_index=True)
        self.shares = np.concatenate([np.tile(2 * known.kinship[used], 2), np.ones(self.size)])[earliest]

    def between(self, first: Indices, second: Indices) -> Floats:
        keys = first * self.size + second
        at = np.searchsorted(self.keys, keys)
        return np.where(self.keys[at] == keys, self.shares[at], 0)

    def shortlists(self, n_members: int) -> tuple[Indices, Indices]:
        """The projected rows that have a fitted relative, and their closest. Short lists repeat their last."""
        sample, member = np.divmod(self.keys, self.size)
        close = np.flatnonzero((sample >= n_members) & (member < n_members) & (self.shares > MIN_SHARE))
        close = close[np.lexsort((-self.shares[close], sample[close]))]
        rows, starts, counts = np.unique(sample[close], return_index=True, return_counts=True)
        ranks = np.minimum(np.arange(min(SHORTLIST, counts.max(initial=1))), counts[:, None] - 1)
        return rows, member[close[starts[:, None] + ranks]]


def known_relatives(known: KnownRelatives, samples: Samples, members: Samples, chance: Floats) -> Relatives:
    pairs, relatives = _Pairs(known, np.concatenate([members.index, samples.index])), Relatives.none(len(samples))
    related, shortlists = pairs.shortlists(len(members))
    for span in even_spans(len(related), 128):
        rows, member = related[span], shortlists[span]
        among = pairs.between(member[:, :, None], member[:, None, :])
        candidates = Candidates(member, pairs.between(rows[:, None], member), among, pairs.between(rows, rows))
        relatives.put(rows - len(members), regress(candidates, chance[rows - len(members)], len(members)))
    return relatives
