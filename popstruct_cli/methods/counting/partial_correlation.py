"""The MAP curve: the mean squared correlation between samples after removing 0, 1, ... PCs."""

from functools import partial

import numpy as np

from popstruct_cli.core.arrays import Floats
from popstruct_cli.core.rows import even_spans
from popstruct_cli.kernels.genotype.deflation import deflated_square_sums
from popstruct_cli.methods.pca.covariance import Covariance, Eigenpairs
from popstruct_cli.methods.pca.held_covariance import HeldCovariance
from popstruct_cli.methods.pca.krylov import BLOCK
from popstruct_cli.methods.pca.streamed_covariance import sign_probes

NO_VARIANCE = 1e-6
"""The share of a sample's variance at which nothing but rounding is left to correlate. The curve ends there."""


def _steps(values: Floats, vectors: Floats) -> tuple[Floats, Floats]:
    """Rows z = 0, 1, ... of the loading removed at step z, and of 1 / residual variance after it."""
    factors = np.vstack([np.zeros(len(vectors)), (vectors * np.sqrt(values)).T])
    residual = 1 - np.cumsum(factors**2, axis=0)
    usable = residual.min(axis=1) > NO_VARIANCE
    return np.ascontiguousarray(factors[usable]), np.ascontiguousarray(1 / residual[usable])


def exact_curve(correlation: HeldCovariance, pairs: Eigenpairs) -> Floats:
    m = correlation.size
    task = partial(deflated_square_sums, correlation.matrix, *_steps(pairs.values, pairs.vectors))
    return np.sum(list(correlation.engine.map(task, even_spans(m, 256), "MAP curve")), axis=0) / (m * (m - 1) / 2)


class CurveEstimator:
    """Unbiased estimates of the curve from products alone, one for each random probe.

    With E the matrix less all the given PCs, L the loadings not yet removed at step z and W = S² its weights,
    ‖S(E + LL′)S‖² = ‖SES‖² + 2 tr(L′WEWL) + ‖L′WL‖². Only the off-diagonal part of the first term is estimated, by the
    same probes at every step, so differences along the curve are far more precise than its level.
    """

    def __init__(self, correlation: Covariance, values: Floats, vectors: Floats) -> None:
        self.correlation = correlation
        self.factors, self.weights = _steps(values, vectors)
        self.diagonal = 1 / self.weights[-1]
        self.known = self._known_terms()

    def curves(self, number: int) -> Floats:
        """Shape (probes, steps), from block `number` of the probes."""
        m, width = self.correlation.size, self.correlation.block
        signs, sums = sign_probes(m, self.correlation.seed, number)[:, :width], list[Floats]()
        with self.correlation.engine.journal.progress("MAP curve", len(self.weights)) as advance:
            for steps in even_spans(len(self.weights), BLOCK // width):
                probes = np.hstack([signs * np.sqrt(weight)[:, None] for weight in self.weights[steps]])
                squares = (self._residual_times(probes) - self.diagonal[:, None] * probes) ** 2
                sums += map(np.matmul, self.weights[steps], np.hsplit(squares, steps.stop - steps.start))
                advance(steps.stop - steps.start)
        return (np.transpose(sums) + self.known - m) / (m * (m - 1.0))

    def _residual_times(self, columns: Floats) -> Floats:
        return self.correlation.multiply(columns) - self.factors.T @ (self.factors @ columns)

    def _known_terms(self) -> Floats:
        terms = ((self.weights * self.diagonal) ** 2).sum(axis=1)
        for step, weight in enumerate(self.weights):
            later = self.factors[step + 1 :]
            terms[step] += ((later * weight @ later.T) ** 2).sum()
        steps, pcs = np.triu_indices(len(terms), 1)
        for span in even_spans(len(steps), BLOCK):
            weighted = (self.factors[pcs[span]] * self.weights[steps[span]]).T
            np.add.at(terms, steps[span], 2 * np.einsum("ij,ij->j", weighted, self._residual_times(weighted)))
        return np.asarray(terms)
