"""Which tables belong with a PCA, by the provenance files of the commands that wrote them."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass

from popstruct_cli.core.errors import PopstructError

COMMANDS = "pca", "run", "project", "twtest", "map", "signflip"
ON_AXES, ON_DATA = ("projected", "loadings"), ("twtest", "map", "signflip", "summary")


@dataclass(frozen=True)
class Record:
    """What a PREFIX.<command>.json says."""

    started: str
    modified: int
    outputs: list[str]
    inputs: set[tuple[str, int]]
    axes: str | None
    used: dict[str, int] | None
    scale: str | None

    @classmethod
    def read(cls, path: str) -> "Record":
        try:
            with open(path, "rb") as file:
                said = json.load(file)
            inputs = {(each["path"], each["bytes"]) for each in said["inputs"]}
            analysed = said.get("axes"), said.get("used"), said["options"].get("scale")
            return cls(said["started"], _modified(path), said["outputs"], inputs, *analysed)
        except (ValueError, KeyError, TypeError) as error:
            raise PopstructError(f"{path} is not as popstruct wrote it ({error}); move it away") from error

    @property
    def time(self) -> tuple[str, int]:
        """The start is in whole seconds, and a copied file has lost its own time."""
        return self.started, self.modified


def stale_tables(prefixes: Sequence[str]) -> dict[str, str]:
    """The tables that do not go with the first .eigenvec.tsv under these prefixes, and why."""
    home = next((prefix for prefix in prefixes if os.path.exists(f"{prefix}.eigenvec.tsv")), None)
    records = {prefix: _records(prefix) for prefix in prefixes}
    if home is None or not (pca := _writer(records[home], "eigenvec")):
        return {}
    stale = {}
    for prefix, name in ((prefix, name) for prefix in records for name in ON_AXES + ON_DATA):
        if not os.path.exists(path := f"{prefix}.{name}.tsv") or (writer := _writer(records[prefix], name)) is pca:
            continue
        if writer is None:
            # Its record has been overwritten, or it was saved from standard output and never had one.
            if prefix == home and _modified(path) <= pca.modified:
                stale[path] = f"left from an earlier run than {home}.eigenvec.tsv"
        elif name in ON_AXES:
            if writer.axes != pca.axes:
                stale[path] = f"on other axes than {home}.eigenvec.tsv"
        elif not _same_data(writer, pca):
            stale[path] = f"from other data or settings than {home}.eigenvec.tsv"
    return stale


def _records(prefix: str) -> list[Record]:
    return list(map(Record.read, filter(os.path.exists, (f"{prefix}.{command}.json" for command in COMMANDS))))


def _writer(records: list[Record], name: str) -> Record | None:
    writers = (each for each in records if any(path.endswith(f".{name}.tsv") for path in each.outputs))
    return max(writers, key=lambda each: each.time, default=None)


def _same_data(test: Record, pca: Record) -> bool:
    if test.used is None:  # it was given eigenvalues
        return test.time > pca.time
    # One of the two may have read more, such as labels, or have had its genotypes from a pipe.
    same_files = test.inputs <= pca.inputs or pca.inputs <= test.inputs
    return same_files and (test.used, test.scale) == (pca.used, pca.scale)


def _modified(path: str) -> int:
    return os.stat(path).st_mtime_ns
