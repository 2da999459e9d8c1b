"""Variants that differ along the axes of ancestry by more than drift explains.

Drift moves the angle arcsin √p by about the same normal amount whatever p is. So a variant is
measured by the slopes of that angle along the axes, against the slopes of other variants of like frequency.
"""

from dataclasses import dataclass

import numpy as np

from popstruct_cli.core.arrays import Array, Floats, Indices, Table
from popstruct_cli.core.rows import even_spans
from popstruct_cli.core.variants import Variants
from popstruct_cli.methods.pca.matrix import GenotypeMatrix
from popstruct_cli.methods.pca.places import Places

STAND_INS = 256
"""Samples at whose places the angles are taken."""
MAX_CLASSES, CLASS_VARIANTS, CLASS_VARIANTS_PER_AXIS = 10, 2000, 200
"""Classes of allele frequency, and the least size of one."""
KEPT_SHARE, TRIMMING_ROUNDS = 0.975, 5
"""The null's covariance comes from the variants within this quantile of it."""
TAIL_QUANTILES = 0.5, 0.95
MIN_VARIANTS_PER_AXIS = 20


@dataclass(frozen=True)
class Scan:
    variants: Variants
    statistic: Floats
    """χ², with a degree of freedom for each axis."""
    log_p: Floats
    pc: Indices

    @property
    def q_values(self) -> Floats:
        """Benjamini and Hochberg's."""
        order, q = np.argsort(-self.log_p), np.empty(len(self.log_p))
        q[order] = np.minimum.accumulate(np.exp(self.log_p[order]) * len(q) / np.arange(len(q), 0, -1))
        return q


def scan_bytes(n_variants: int, n_axes: int) -> int:
    return n_variants * (24 * n_axes + 160)


def scan_table(variants: Variants, scan: Scan | None) -> Table:
    """A row for each of `variants`, with NaN for those that were not tested."""
    values = np.full((5, len(variants)), np.nan)
    if scan:
        columns = scan.statistic, np.exp(scan.log_p), np.abs(scan.log_p) / np.log(10), scan.q_values, scan.pc
        values[:, variants.rows_of(scan.variants.index)] = columns
    names = "statistic", "p_value", "minus_log10_p", "q_value", "pc"
    sites: Table = {
        "chromosome": variants.chromosome.tolist(),
        "position": variants.position,
        "variant": variants.id.tolist(),
    }
    return {**sites, **dict(zip(names, values, strict=True))}


def scan_variants(data: GenotypeMatrix, places: Places, axes: Indices) -> Scan:
    """`data` has the fitted samples, and `axes` are columns of the places."""
    scores, weight = places.scores[places.fitted][:, axes], places.sample_noise[places.fitted] ** -2.0
    weight /= weight.sum()
    scores = scores - weight @ scores
    scores /= np.sqrt(weight @ scores**2)
    pull = weight / np.maximum(1 - data.missing_by_sample / data.shape[1], 1 / data.shape[1])
    coverage = np.maximum(data.mask(called=True).transposed_times(pull[:, None], "Scanning"), 1e-6)
    slopes = data.transposed_times(scores * pull[:, None], "Scanning") * (data.divisor[:, None] / 2 / coverage)
    angles = _slopes_of_angles(data.mean / 2, slopes, scores, weight)
    # Drift is the same with fewer calls, and the noise of sampling is more.
    angles /= np.sqrt(1 + (1 / coverage - 1) / np.maximum(places.values[axes], 1))
    statistic, axis = np.empty(len(angles)), np.empty(len(angles), np.int64)
    n_classes = np.clip(len(angles) // max(CLASS_VARIANTS, CLASS_VARIANTS_PER_AXIS * len(axes)), 1, MAX_CLASSES)
    for members in np.array_split(np.argsort(np.abs(data.mean - 1), kind="stable"), n_classes):
        squares = _standardised(angles[members]) ** 2
        statistic[members], axis[members] = _calibrated(squares.sum(axis=1), len(axes)), squares.argmax(axis=1)
    log_p = log_chi_square_tail(statistic, len(axes))
    return Scan(data.genotypes.variants, statistic, log_p, np.array(places.pcs)[axes][axis])


def _slopes_of_angles(frequency: Floats, slopes: Array, scores: Floats, weight: Floats) -> Floats:
    """A weighted regression over a few samples, drawn by leverage so that no small group is passed over."""
    design = np.column_stack([np.ones(len(scores)), scores])
    chance, order = weight * (design**2).sum(axis=1), np.argsort(scores[:, 0], kind="stable")
    count = max(STAND_INS, 16 * design.shape[1])
    drawn = order[np.searchsorted(np.cumsum(chance[order]), (np.arange(count) + 0.5) / count * chance.sum())]
    root = np.sqrt(weight / chance)[drawn]
    regression = (np.linalg.pinv(design[drawn] * root[:, None]) * root)[1:].T.astype(np.float32)
    coefficients, at = np.column_stack([frequency, slopes]).astype(np.float32), design[drawn].T.astype(np.float32)
    angles = np.empty(slopes.shape)
    for span in even_spans(len(slopes), 1024):
        angles[span] = np.arcsin(np.clip(2 * coefficients[span] @ at - 1, -1, 1)) @ regression
    return angles


def _standardised(slopes: Floats) -> Floats:
    """Uncorrelated columns of like variance, each as near to its own axis as can be. The sign of an allele is
    arbitrary, so the centre is 0."""
    from scipy.special import chdtri

    k, usual = slopes.shape[1], slopes
    for _ in range(TRIMMING_ROUNDS):
        spread = np.sqrt(np.mean(usual**2, axis=0)) + 1e-30
        values, vectors = np.linalg.eigh((usual / spread).T @ (usual / spread))
        whitened = slopes / spread @ (vectors / np.sqrt(np.maximum(values, 1e-9)) @ vectors.T)
        distances = (whitened**2).sum(axis=1)
        usual = slopes[distances <= np.median(distances) * chdtri(k, 1 - KEPT_SHARE) / chdtri(k, 0.5)]
    return whitened


def _calibrated(distances: Floats, freedom: int) -> Floats:
    """Scaled so that neither their middle nor their tail lies above that of χ²."""
    from scipy.special import chdtri

    inflation = np.quantile(distances, TAIL_QUANTILES) / chdtri(freedom, 1 - np.array(TAIL_QUANTILES))
    return distances / max(inflation.max(), 1e-30)


def log_chi_square_tail(statistic: Floats, freedom: int) -> Floats:
    """Also where the tail itself would be rounded to 0."""
    from scipy.special import chdtrc, gammaln, hyperu

    tail, shape = chdtrc(freedom, statistic), freedom / 2
    logarithm, far = np.log(np.maximum(tail, 1e-300)), tail < 1e-300
    half = statistic[far] / 2
    logarithm[far] = shape * np.log(half) - half + np.log(hyperu(1, 1 + shape, half)) - gammaln(shape)
    return logarithm
