"""Population labels as numbers."""

import re

import numpy as np

from popstruct_cli.core.arrays import Indices, Strings


def natural_key(name: str) -> str:
    """For sorting POP2 before POP10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


def number_labels(labels: Strings) -> tuple[list[str], Indices]:
    """The distinct labels, in natural order, and each sample's index among them: -1 where it has none."""
    listed = labels.tolist()
    names = sorted(set(listed) - {""}, key=lambda name: (natural_key(name), name))
    numbers = {name: number for number, name in enumerate(names)} | {"": -1}
    return names, np.array([numbers[label] for label in listed], np.int64)
