"""Looking up what each cell of dosages or likelihoods counts as. NumPy would first widen every cell to an index."""

import numpy as np
from numpy.typing import NDArray

from popstruct_cli.core.estimates import Cells
from popstruct_cli.kernels.jit.loader import kernel


def look_up(table: NDArray[np.int8], cells: Cells) -> NDArray[np.int8]:
    """table[cells], for a table with an entry for every cell."""
    found = np.empty(cells.shape, np.int8)
    _look_up(table, cells.reshape(-1), found.reshape(-1))
    return found


@kernel
def _look_up(table: NDArray[np.int8], cells: Cells, found: NDArray[np.int8]) -> None:
    for index in range(len(cells)):
        found[index] = table[cells[index]]
