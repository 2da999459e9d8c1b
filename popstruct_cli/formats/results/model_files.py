"""A stored model: three tables, and a fourth with the format's version and their checksums.

Stored models must open in every later release. Columns and keys are found by name and unknown ones are passed over,
so adding one needs no new version. Any change in what an existing one means does.
"""

import os
import zlib
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from popstruct_cli import __version__
from popstruct_cli.core.arrays import Bytes, Floats, Table
from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.model import MAX_LEVEL, MAX_STRIPES, SKETCH_BITS, Axes, Members, Model, Sites, stripes_of
from popstruct_cli.core.rows import even_spans
from popstruct_cli.core.samples import Samples
from popstruct_cli.core.text import TextColumn, decode
from popstruct_cli.core.variants import Variants
from popstruct_cli.engine.resources import Resources
from popstruct_cli.formats.genotypes.fields import text_start, variants_of
from popstruct_cli.formats.io.byte_stream import ROWS_PER_CHUNK, file_chunks
from popstruct_cli.formats.results.eigenvalues import eigenvalue_table, stored_spectrum
from popstruct_cli.formats.results.result_tables import ResultTable
from popstruct_cli.formats.results.tables import stacked_chunks, table_chunks
from popstruct_cli.kernels.parse.text import join_fields

FORMAT_VERSION = 2
LEVEL_BITS = {1: 1, 2: 4}
"""For each entry of a fingerprint, by version."""
INDEX, AXES, LOADINGS, FITTED, EIGENVEC = ".model.tsv", ".axes.tsv", ".loadings.tsv", ".fitted.tsv", ".eigenvec.tsv"
SUFFIXES = AXES, LOADINGS, FITTED, INDEX
AXIS_COLUMNS = "scale", "offset", "shrinkage", "self_effect"
REMAKE = "make the model again with `pca --save-model`"


class Checksum:
    """CRC-32 of a file's bytes without line ends, which copying between systems may change."""

    def __init__(self) -> None:
        self._value = 0

    def __str__(self) -> str:
        return f"crc32:{self._value:08x}"

    def of(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self._value = zlib.crc32(chunk.replace(b"\n", b"").replace(b"\r", b""), self._value)
            yield chunk


def model_files(model: Model, eigenvec: Checksum) -> Iterator[tuple[str, Iterable[bytes]]]:
    """Suffixes and contents. Each must be written before the next is asked for."""
    sites, axes, members = model.sites, model.axes, model.members
    contents = {
        AXES: table_chunks({**eigenvalue_table(axes.spectrum), **{name: getattr(axes, name) for name in AXIS_COLUMNS}}),
        LOADINGS: stacked_chunks(_loadings_tables(sites)),
        FITTED: stacked_chunks(_fitted_tables(members)),
    }
    checksums = {suffix: Checksum() for suffix in contents} | {EIGENVEC: eigenvec}
    for suffix, chunks in contents.items():
        yield suffix, checksums[suffix].of(chunks)
    index = {"format_version": str(FORMAT_VERSION), "written_by": f"popstruct {__version__}"}
    index |= {_checksum_key(suffix): str(checksum) for suffix, checksum in checksums.items()}
    yield INDEX, table_chunks({"key": list(index), "value": list(index.values())})


def _checksum_key(suffix: str) -> str:
    return f"{suffix.split('.')[1]}_checksum"


def _pc_names(count: int) -> list[str]:
    return [f"PC{number}" for number in range(1, count + 1)]


def _pc_columns(matrix: Floats) -> Table:
    return dict(zip(_pc_names(matrix.shape[1]), matrix.T, strict=True))


def _hex(bits: Bytes) -> list[str]:
    return bits.tobytes().hex(" ", bits.shape[1]).split()


def _bits(column: TextColumn) -> Bytes:
    return np.frombuffer(bytes.fromhex(decode(join_fields([column]).buffer)), np.uint8).reshape(len(column), -1)


def _levels(packed: Bytes, bits: int) -> NDArray[np.int8]:
    """Unsigned numbers of so many bits, highest first, as odd levels about zero."""
    numbers = packed[:, :, None] >> np.arange(8 - bits, -1, -bits, dtype=np.uint8) & 2**bits - 1
    return 2 * numbers.reshape(len(packed), -1).astype(np.int8) - (2**bits - 1)


def _fitted_tables(members: Members) -> Iterator[Table]:
    for span in even_spans(len(members.samples), 256):
        digits = (members.fingerprint[span] + MAX_LEVEL).astype(np.uint8) // 2
        samples = members.samples.take(np.arange(span.start, span.stop))
        yield {
            **samples.id_columns,
            **_pc_columns(members.scores[span]),
            "weight": members.weight[span],
            "fingerprint": _hex(16 * digits[:, ::2] + digits[:, 1::2]),
            "strength": members.strength[span],
            **({} if samples.population is None else {"population": samples.population}),
        }


def _loadings_tables(sites: Sites) -> Iterator[Table]:
    for span in even_spans(len(sites.mean), ROWS_PER_CHUNK):
        part = sites.take(np.arange(span.start, span.stop))
        variants = part.variants
        yield {
            "chromosome": variants.chromosome.tolist(),
            "position": variants.position,
            "variant": variants.id.tolist(),
            "allele1": variants.allele1.tolist(),
            "allele2": variants.allele2.tolist(),
            "frequency": part.mean / 2,
            "divisor": part.divisor,
            **_pc_columns(part.loadings),
            "marks": _hex(part.sketch),
        }


def model_prefix(given: str) -> str:
    """The prefix, also where one of the model's files was named."""
    named = [suffix for suffix in SUFFIXES if given.endswith(suffix)]
    return given.removesuffix(named[0]) if named and not os.path.exists(given + INDEX) else given


def verify_model(prefix: str) -> str | None:
    """Refuse a model that is not whole. Returns the checksum of its run's eigenvectors, which identifies the axes."""
    if absent := [prefix + suffix for suffix in SUFFIXES if not os.path.isfile(prefix + suffix)]:
        if os.path.isfile(prefix + INDEX):
            _read_index(prefix + INDEX)  # a newer model may have other files
        raise PopstructError(
            f"there is no model at {prefix}: {absent[-1]} is absent. `pca --save-model --out PREFIX` writes one, "
            f"as the files {', '.join(SUFFIXES)}"
        )
    _verify(prefix, index := _read_index(prefix + INDEX))
    return index.get(_checksum_key(EIGENVEC))


def model_size(prefix: str) -> tuple[int, int, int, int]:
    """Without reading it: roughly the bytes that it will take, its fitted samples and its variants; and its PCs."""
    loadings = ResultTable(prefix + LOADINGS)
    n_bytes = int(os.path.getsize(prefix + LOADINGS) * 1.2) + 4 * os.path.getsize(prefix + FITTED)
    return n_bytes, ResultTable(prefix + FITTED).rough_rows, loadings.rough_rows, len(loadings.pc_columns)


def read_model(prefix: str, resources: Resources) -> Model:
    """Call `verify_model` first, and see that there is room for `model_size`."""
    try:
        axes = _read_axes(prefix + AXES)
        pcs = _pc_names(len(axes.scale))
        members = _read_members(prefix + FITTED, pcs, LEVEL_BITS[int(_read_index(prefix + INDEX)["format_version"])])
        return Model(_read_sites(prefix + LOADINGS, pcs, members.n_stripes, resources), axes, members)
    except (ValueError, KeyError, IndexError) as error:
        raise PopstructError(f"the model at {prefix} is not as pca writes one ({error}); {REMAKE}") from error


def _chunks(path: str) -> Iterator[bytes]:
    with open(path, "rb") as file:
        file.seek(text_start(file.read(3)))
        yield from file_chunks(file)


def _read_index(path: str) -> dict[str, str]:
    table = ResultTable(path)
    index = dict(zip(*table.read(["key", "value"])[0].values(), strict=True)) if "key" in table.header else {}
    version = index.get("format_version", "")
    if not (version.isascii() and version.isdecimal() and len(version) < 10 and int(version)):
        raise PopstructError(f"{path} states no format_version, so it is not a popstruct model; {REMAKE}")
    if int(version) > FORMAT_VERSION:
        raise PopstructError(
            f"{path} has format version {version}, from a newer popstruct; this one ({__version__}) reads up to "
            f"version {FORMAT_VERSION}. Upgrade popstruct, or {REMAKE}"
        )
    return index


def _verify(prefix: str, index: dict[str, str]) -> None:
    def intact(suffix: str) -> bool:
        checksum = Checksum()
        for _ in checksum.of(_chunks(prefix + suffix)):
            pass
        return index.get(_checksum_key(suffix)) == str(checksum)

    for suffix in AXES, LOADINGS, FITTED:
        if not intact(suffix):
            raise PopstructError(
                f"{prefix + suffix} does not belong with {prefix + INDEX}: it is from another run, cut short or "
                f"edited; copy the model's files again, or {REMAKE}"
            )
    # Projection does not read it, but users will lay the projected samples over it.
    if os.path.isfile(prefix + EIGENVEC) and not intact(EIGENVEC):
        raise PopstructError(
            f"{prefix + EIGENVEC} is not from the run that saved the model {prefix + INDEX}, so their axes may differ; "
            f"{REMAKE}, or move {prefix + EIGENVEC} away to use the model as it is"
        )


def _read_axes(path: str) -> Axes:
    table = ResultTable(path)
    return Axes(stored_spectrum(table), *map(table.column, AXIS_COLUMNS))


def _read_members(path: str, pcs: list[str], level_bits: int) -> Members:
    table = ResultTable(path)
    ids, numbers = table.read(
        [name for name in ("FID", "IID", "population") if name in table.header], ["weight", "strength", *pcs]
    )
    levels = np.vstack([_levels(_bits(digits), level_bits) for (digits,), _ in table.parts(["fingerprint"], [])])
    if levels.shape[1] // SKETCH_BITS not in range(1, MAX_STRIPES + 1) or levels.shape[1] % SKETCH_BITS:
        raise ValueError(f"its fingerprints have {levels.shape[1]} entries")
    samples = Samples.unrelated(ids["FID"], ids["IID"], ids.get("population"))
    return Members(samples, numbers[:, 2:], numbers[:, 0], levels, numbers[:, 1])


def _read_sites(path: str, pcs: list[str], n_stripes: int, resources: Resources) -> Sites:
    texts = "chromosome", "position", "variant", "allele1", "allele2", "marks"
    numeric = "frequency", "divisor", *pcs
    most_rows = 1 + sum(chunk.count(b"\n") for chunk in _chunks(path))
    table, sketch = np.empty((most_rows, len(numeric))), np.empty((most_rows, SKETCH_BITS // 8), np.uint8)
    variants, rows = [], slice(0, 0)
    for (chromosome, position, *others, digits), numbers in ResultTable(path).parts(texts, numeric):
        # With buffers of their own, so that the text of the numbers can be freed.
        ids, allele1, allele2 = (join_fields([column]) for column in others)
        columns = chromosome, ids, TextColumn.repeat("0", len(ids)), position, allele1, allele2
        variants.append(variants_of(columns, lambda row: path, resources))
        rows = slice(rows.stop, rows.stop + len(ids))
        table[rows], sketch[rows] = numbers, _bits(digits)
    table, sketch = table[: rows.stop], sketch[: rows.stop]
    stripe = stripes_of(len(table), n_stripes)
    return Sites(Variants.concatenate(variants), 2 * table[:, 0], table[:, 1], table[:, 2:], sketch, stripe)
