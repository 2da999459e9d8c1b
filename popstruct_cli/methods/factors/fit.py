"""The axes that stand out from the bulk, and each sample's noise. They depend on each other, so are fitted in turns."""

from dataclasses import dataclass, replace

import numpy as np

from popstruct_cli.core.arrays import Floats
from popstruct_cli.core.choices import DEFAULT_ALPHA
from popstruct_cli.methods.factors.bulk import Bulk
from popstruct_cli.methods.factors.whitened import Whitened, without
from popstruct_cli.methods.pca.covariance import Covariance
from popstruct_cli.methods.pca.krylov import BLOCK, Krylov, Ritz, capacity_for, convergence_shown
from popstruct_cli.methods.pca.streamed_covariance import MIN_SPARE_BLOCKS, sign_probes

MAX_DECOMPOSED = 400
"""Up to this many samples, a full decomposition is the quickest."""
FIRST_COUNT, SPARE_COUNT = 12, 4
"""Eigenvalues to start with, and to find beyond the axes."""
ROUGH_PRODUCTS, FINE_PRODUCTS = 5, 10
"""Enough for strong axes, and, starting from those, for weak ones to rise out of the noise."""
RESIDUAL = 2e-3
"""Of each axis, relative to its eigenvalue. What an inexact axis leaves behind goes with the square of this."""
PROBED_SAMPLES = 2**17
"""Samples × probes. The moments' error is then about the edge's own scatter at a few thousand samples, and passes
over more samples than that cost too much for more than one block of probes."""
MAX_TURNS, MAX_REFINING_STEPS = 5, 30
SETTLED = 0.1
"""The largest change in a turn that ends the fit, in spreads of the bulk. The edge moves with its square."""
MIN_FREEDOM = 0.05
"""Of 1 − leverage, which is divided by."""


def freedom_after(removed: Floats) -> Floats:
    """The share of each sample's noise that removing these orthonormal columns leaves."""
    return np.maximum(1 - np.einsum("ij,ij->i", removed, removed), MIN_FREEDOM)


@dataclass(frozen=True)
class Factors:
    whitened: Whitened
    bulk: Bulk
    vectors: Floats
    """The top eigenvectors of the whitened matrix. Noise has the eigenvalue 1."""
    errors: Floats
    """How far below the true eigenvalue each may lie."""
    count: int
    """How many of them are axes."""
    limited: bool
    """Whether there may be more than the solver can find."""

    @property
    def covariance(self) -> Covariance:
        return self.whitened.covariance

    @property
    def axes(self) -> Floats:
        return self.vectors[:, : self.count]

    @property
    def values(self) -> Floats:
        return self.bulk.values[: self.count]

    @property
    def edge(self) -> float:
        return float(self.bulk.edge[max(self.count - 1, 0)])

    @property
    def spread(self) -> float:
        return float(self.bulk.spread[max(self.count - 1, 0)])

    def positions(self, directions: Floats) -> Floats:
        """Whitened columns as the samples' places: a poorly called one has more error, and no pull to the origin."""
        return directions * np.sqrt(self.whitened.level)[:, None]

    @property
    def signal(self) -> Floats:
        """The axes, scaled so that their products are what they add to the whitened matrix."""
        return self.axes * np.sqrt(np.maximum(self.values - 1, 0))


def fit_factors(start: Whitened, alpha: float = DEFAULT_ALPHA, rough: bool = False) -> Factors:
    """A `rough` fit may miss the weakest axes of many samples."""
    factors = decompose(start, alpha, None, rough=True)
    for turn in range(MAX_TURNS):
        whitened, change = refine(factors)
        if change < SETTLED * factors.spread and (rough or turn or _decomposable(start, 0)):
            break
        factors = decompose(whitened, alpha, factors, rough)
    if not (rough or factors.whitened.calls.batches.size):
        start.covariance.start_near(factors.vectors, factors.whitened.scale**-2)
    return factors


def _decomposable(whitened: Whitened, count: int) -> bool:
    return whitened.covariance.size <= max(MAX_DECOMPOSED, capacity_for(count, MIN_SPARE_BLOCKS))


def decompose(
    whitened: Whitened, alpha: float, earlier: Factors | None, rough: bool = False, count: int = 0
) -> Factors:
    """The top of the spectrum, at least `count` deep and as far down as there may be axes."""
    covariance = whitened.covariance
    (m, n_variants), most = covariance.data.shape, covariance.most_pairs
    count = min(max(count, FIRST_COUNT, earlier.count + SPARE_COUNT if earlier else 0), max(most, count))
    testable = max(n_variants // 2, 1)  # the last eigenvalues within the rank would stand out from the zeros after it
    near = earlier.vectors if earlier and not _decomposable(whitened, count) else None
    block = covariance.block if not earlier or earlier.count + SPARE_COUNT <= covariance.block else BLOCK
    krylov = Krylov.start(m, np.random.default_rng(covariance.seed), block, near)
    krylov.threads = covariance.engine.blas_threads
    while not _decomposable(whitened, count):
        values, vectors, errors = _iterate(whitened, krylov, count, rough)
        bulk = Bulk.of(values, *_rest_sums(whitened, values, vectors, rough))
        found = bulk.count(alpha, testable)
        # Many axes of one size widen the bulk enough to hide, but still lie beyond the edge that its width alone gives.
        skew = min(bulk.spread[-1] / bulk.mean[-1], 2 * np.sqrt(m / n_variants))
        if count < testable and values[-1] > bulk.mean[-1] + bulk.spread[-1] * (2 + skew):
            found = count
        if found + SPARE_COUNT <= count or count >= most:
            limited = found >= count - 1 and most < covariance.rank
            return Factors(whitened, bulk, vectors, errors, min(found, count - 1), limited)
        count = min(2 * count + FIRST_COUNT, most)
    # Below zero, the mean's direction comes last even where the other eigenvalues are zero too.
    values, vectors = np.linalg.eigh(whitened.multiply(np.eye(m)) - m * whitened.mean @ whitened.mean.T)
    bulk = Bulk.of(values[:0:-1], n_variants=n_variants)
    return Factors(whitened, bulk, vectors[:, :0:-1].copy(), np.zeros(m - 1), bulk.count(alpha, testable), False)


def _iterate(whitened: Whitened, krylov: Krylov, count: int, rough: bool) -> tuple[Floats, Floats, Floats]:
    def tolerance(ritz: Ritz) -> Floats:
        """Noise vectors are arbitrary, so only those above a clear gap need to converge."""
        values, gaps = ritz.values[:count], -np.diff(ritz.values[: count + 1])
        clear = np.flatnonzero(gaps > np.maximum(0.01 * values, 2 * ritz.residuals[:count]))
        return np.where(np.arange(count) <= clear.max(initial=-1), RESIDUAL, 0.2 if rough else 0.05) * values

    covariance, capacity = whitened.covariance, capacity_for(count, MIN_SPARE_BLOCKS)
    if covariance.engine.resources.free() > 48 * covariance.size * capacity_for(count):
        capacity = min(capacity_for(count), covariance.size)
    capacity = max(capacity, len(krylov.basis))
    journal, least = covariance.engine.journal, ROUGH_PRODUCTS if rough else FINE_PRODUCTS
    with journal.progress("Looking for axes", least) as advance:
        while krylov.products < least:
            krylov.step(whitened.multiply, capacity, keep=count + 2 * BLOCK)
            advance(1)
    with convergence_shown(journal, f"Finding the top {count} axes") as show:
        ritz = krylov.converge(whitened.multiply, count, tolerance, capacity, after_test=show)
    return ritz.values[:count], krylov.vectors(ritz, count), ritz.errors(count)


def _rest_sums(whitened: Whitened, values: Floats, vectors: Floats, rough: bool) -> tuple[Floats, int]:
    """What `Bulk.of` needs of the other eigenvalues, from random probes, and the number of probes."""
    m, removed = len(vectors), np.hstack([whitened.mean, vectors])
    blocks = 1 if rough else int(np.clip(PROBED_SAMPLES // (BLOCK * m), 1, 8))
    probes = np.hstack([sign_probes(m, whitened.covariance.seed, each) for each in range(blocks)])
    if rough or m * whitened.covariance.block > PROBED_SAMPLES:
        probes = probes[:, : whitened.covariance.block]
    probes = without(removed, probes)
    # The mean takes the place of one probe, since the trace needs its product.
    probes[:, :1] = whitened.mean
    once = whitened.uncentred_times(probes) - probes
    trace = (whitened.uncentred_diagonal - 1).sum() - whitened.mean[:, 0] @ once[:, 0] - (values - 1).sum()
    once = without(removed, once[:, 1:])
    twice = without(removed, whitened.uncentred_times(once) - once)
    powers = np.array([np.vdot(once, once), np.vdot(once, twice), np.vdot(twice, twice)]) / once.shape[1]
    return np.array([m - removed.shape[1], trace, *powers]), once.shape[1]


def refine(factors: Factors, max_steps: int = MAX_REFINING_STEPS) -> tuple[Whitened, float]:
    """Better noise and common parts for the same axes, and the size of the change. Each step is one product."""
    whitened, axes, changes = factors.whitened, factors.axes, list[float]()
    while len(changes) < max_steps:
        mean = whitened.mean
        basis = np.linalg.qr(np.hstack([mean, axes]))[0]
        image = whitened.uncentred_times(basis)
        taken = np.einsum("ij,ij->i", basis, image + without(basis, image))
        excess = (whitened.uncentred_diagonal - taken) / freedom_after(basis) - 1
        noise = np.maximum(whitened.noise + excess * whitened.level, 0)
        values, rotation = np.linalg.eigh(basis[:, 1:].T @ image[:, 1:])
        # An axis counts for less the nearer it is to the edge. Otherwise filling in would keep an axis of noise alive.
        signal = np.maximum(values - 1, max(factors.edge - 1, 1e-9))
        common = basis[:, 1:] @ rotation * np.sqrt(np.maximum(signal - (factors.edge - 1) ** 2 / signal, 0))
        following = replace(whitened, noise=noise, common=common * np.sqrt(whitened.level)[:, None])
        changes.append(
            max(np.abs((noise - whitened.noise) / following.level).max(), _refill_change(whitened, following))
        )
        axes = without(mean, image[:, 1:]) * np.sqrt(whitened.level / following.level)[:, None]
        whitened = following
        if changes[-1] < SETTLED * factors.spread or (len(changes) > 2 and not whitened.calls.batches.size):
            break
    return whitened, changes[0]


def _refill_change(before: Whitened, after: Whitened) -> float:
    """The largest eigenvalue of the difference of the two matrices that stand in for unshared calls."""
    left, right = (
        np.hstack([old, sign * new]) for old, new, sign in zip(before.lacking, after.lacking, (1, -1), strict=True)
    )
    return float(np.abs(np.linalg.eigvals(right.T @ left)).max(initial=0))
