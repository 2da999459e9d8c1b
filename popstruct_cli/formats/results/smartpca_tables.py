"""smartpca's output files and log tables, in its layout."""

from collections.abc import Iterable, Iterator

import numpy as np

from popstruct_cli.core.arrays import Floats, Strings
from popstruct_cli.core.rows import even_spans
from popstruct_cli.core.text import encode
from popstruct_cli.core.variants import Variants, contig_key


def as_bytes(lines: Iterable[str]) -> Iterator[bytes]:
    return (encode(line + "\n") for line in lines)


def eval_lines(values: Floats) -> Iterator[str]:
    return (f"{value:12.6f}" for value in values)


def evec_lines(values: Floats, names: Strings, labels: Iterable[str], scores: Floats, hiprec: bool) -> Iterator[str]:
    yield f"{'#eigvals:':>20} " + "".join(f"{value:9.3f} " for value in values[: scores.shape[1]])
    cells = ("%12.6f  " if hiprec else "%10.4f  ") * scores.shape[1]
    for name, label, row in zip(names, labels, scores, strict=True):
        yield f"{name:>20} {cells % tuple(row)}{label:>15}"


def weight_lines(variants: Variants, weights: Floats, hiprec: bool) -> Iterator[str]:
    cells = (" %12.6f" if hiprec else " %9.3f") * weights.shape[1]
    contigs = list(map(contig_key, variants.contig_names))
    for span in even_spans(len(variants), 4096):
        part = variants.take(span)
        columns = part.id.tolist(), part.contig.tolist(), part.position.tolist(), weights[span].tolist()
        for name, contig, position, row in zip(*columns, strict=True):
            yield f"{name:>20} {contigs[contig]:>2} {position:12d}{cells % tuple(row)}"


def outlier_line(name: str, label: str, iteration: int, pc: int, sigmas: float) -> str:
    """smartpca counts eigenvectors from 0 here."""
    return f"REMOVED outlier {name} iter {iteration} evec {pc - 1} sigmage {sigmas:.3f} pop: {label}"


def tracy_widom_lines(shape: tuple[int, int], values: Floats, x: Floats, p: Floats, n_eff: Floats) -> Iterator[str]:
    def cell(value: float, width: int, style: str) -> str:
        return f"{'NA':>{width}}" if np.isnan(value) else f"{value:{width}{style}}"

    yield f"\n## Tracy-Widom statistics: rows: {shape[0]}  cols: {shape[1]}"
    yield f"{'#N':>4}  {'eigenvalue':>12}{'difference':>12} {'twstat':>9} {'p-value':>12} effect. n"
    for row, step in enumerate(np.diff(values, prepend=np.nan)):
        test = cell(x[row], 9, ".3f"), cell(p[row], 12, ".6g"), cell(n_eff[row], 9, ".3f")
        yield f"{row + 1:4d}  {values[row]:12.6f}{cell(step, 12, '.6f')} {' '.join(test)}"


def population_lines(sizes: dict[str, int]) -> Iterator[str]:
    for number, (name, size) in enumerate(sizes.items()):
        yield f"population: {number:3d} {name:>20} {size:4d}" + " ***" * (not size)


def grm_files(matrix: Floats, names: Strings, n_variants: int, binary: bool) -> list[Iterable[bytes]]:
    """GCTA's: the IDs, and the lower triangle scaled to a mean diagonal of 1, as text or as values and counts."""
    mean = matrix.diagonal().mean()
    rows = (row[: index + 1] / mean for index, row in enumerate(matrix))
    ids = as_bytes(f"NA\t{name}" for name in names)
    if binary:  # smartpca writes the counts as integers, where GCTA reads floats
        counts = (np.full(index + 1, n_variants, "<i4").tobytes() for index in range(len(matrix)))
        return [ids, (row.astype("<f4").tobytes() for row in rows), counts]
    texts = (
        "\n".join(f"{len(row)} {column} {n_variants} {value:.6f}" for column, value in enumerate(row.tolist(), 1))
        for row in rows
    )
    return [ids, as_bytes(texts)]


def ellipse_heading(confidence: float, evec_name: str) -> str:
    return f"{confidence:9.3f} :: {evec_name} "


def ellipse_lines(
    name: str, centre: Floats, debiased: Floats, covariance: Floats, shape: Iterable[float], confidence: float
) -> Iterator[str]:
    def cells(values: Iterable[float]) -> str:
        return "".join(f"{value:15.9f} " for value in values)

    yield from (f"sample: {name:>20}", cells(centre), cells(debiased), "", *map(cells, covariance))
    yield f"ellcoords: {centre[0]:10.4f} {centre[1]:10.4f} {cells(shape)} :: {confidence:9.3f}"
