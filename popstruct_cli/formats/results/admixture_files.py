"""ADMIXTURE's .Q and .P: no header, no names, and a row for each sample or variant of the input, in its order."""

from collections.abc import Iterator

from popstruct_cli.core.arrays import Floats
from popstruct_cli.core.rows import even_spans


def matrix_chunks(matrix: Floats) -> Iterator[bytes]:
    line = " ".join(["%.6f"] * matrix.shape[1]) + "\n"
    for span in even_spans(len(matrix), 4096):
        yield (line * (span.stop - span.start) % tuple(matrix[span].ravel().tolist())).replace("nan", "NA").encode()
