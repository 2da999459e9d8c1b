"""Population labels as numbers."""

import re

import numpy as np

from popstruct_cli.core.arrays import Indices, Strings


def number_labels(labels: Strings) -> tuple[list[str], Indices]:
    """The distinct labels, with POP2 before POP10, and each sample's index among them: -1 where it has none."""
    listed = labels.tolist()
    names = sorted(set(listed) - {""}, key=lambda name: (re.sub(r"\d+", lambda run: run[0].zfill(20), name), name))
    numbers = {name: number for number, name in enumerate(names)} | {"": -1}
    return names, np.array([numbers[label] for label in listed], np.int64)
