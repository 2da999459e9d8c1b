"""The top eigenpairs of a symmetric matrix known only by its products: block Lanczos with thick restarts."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from popstruct_cli.core.arrays import Floats
from popstruct_cli.kernels.products import LANES

BLOCK = LANES


@dataclass(frozen=True)
class Ritz:
    """The best eigenpairs in the basis so far, largest first."""

    values: Floats
    coordinates: Floats
    residuals: Floats
    """‖Ku − λu‖ for each."""


@dataclass
class Krylov:
    """Keeps its basis, so that asking for more pairs or a smaller residual goes on from the work already done."""

    basis: Floats
    """Orthonormal rows. The first `size` have been multiplied, and the next BLOCK come next."""
    projected: Floats
    """Shape (size + BLOCK, size): K in the basis."""
    products: int = 0

    @classmethod
    def start(cls, dimension: int, random: np.random.Generator) -> "Krylov":
        return cls(np.linalg.qr(random.standard_normal((dimension, BLOCK)))[0].T.copy(), np.zeros((BLOCK, 0)))

    @property
    def size(self) -> int:
        return self.projected.shape[1]

    def ritz(self) -> Ritz:
        values, coordinates = np.linalg.eigh(self.projected[: self.size], UPLO="U")
        values, coordinates = values[::-1], coordinates[:, ::-1]
        return Ritz(values, coordinates, np.linalg.norm(self.projected[self.size :] @ coordinates, axis=0))

    def vectors(self, ritz: Ritz, count: int) -> Floats:
        return self.basis[: self.size].T @ ritz.coordinates[:, :count]

    def step(self, multiply: Callable[[Floats], Floats], capacity: int, keep: int) -> None:
        """One product. A basis that would pass `capacity` rows first shrinks to its best `keep` vectors."""
        if self.size + 2 * BLOCK > capacity:
            self._restart(keep)
        known = self.size + BLOCK
        if len(self.basis) < known + BLOCK:
            self.basis, held = np.empty((capacity, self.basis.shape[1])), self.basis
            self.basis[:known] = held[:known]
        basis = self.basis[:known]
        image = multiply(basis[-BLOCK:].T)
        overlap = basis @ image
        fresh, triangle = np.linalg.qr(image - basis.T @ overlap)
        # The second round mends what cancellation lost, and fills in a block that the image does not span.
        fresh, correction = np.linalg.qr(fresh - basis.T @ (basis @ fresh))
        self.basis[known : known + BLOCK] = fresh.T
        self.projected = np.pad(self.projected, (0, BLOCK))
        self.projected[:, -BLOCK:] = np.vstack([overlap, correction @ triangle])
        self.products += 1

    def _restart(self, keep: int) -> None:
        ritz, size = self.ritz(), self.size
        best = ritz.coordinates[:, :keep]
        for start in range(0, self.basis.shape[1], 4096):  # in place: the basis is most of the memory in use
            part = self.basis[:, start : start + 4096]
            part[: keep + BLOCK] = np.vstack([best.T @ part[:size], part[size : size + BLOCK]])
        self.projected = np.vstack([np.diag(ritz.values[:keep]), self.projected[size:] @ best])
