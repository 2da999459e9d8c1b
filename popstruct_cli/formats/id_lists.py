"""Lists of samples and variants, and tables of population labels."""

import numpy as np

from popstruct_cli.core.arrays import Mask, Strings
from popstruct_cli.core.journal import Journal
from popstruct_cli.core.samples import Samples, strings
from popstruct_cli.core.variants import Variants
from popstruct_cli.formats.sidefile import read_rows


def read_sample_list(path: str, samples: Samples, journal: Journal) -> Mask:
    listed = {tuple(row.fields[:2]) for row in read_rows(path)}
    return np.array([(fid, iid) in listed or (iid,) in listed for fid, iid in zip(samples.fid, samples.iid)])


def read_variant_list(path: str, variants: Variants, journal: Journal) -> Mask:
    listed = {row.fields[0] for row in read_rows(path)}
    return np.array([name in listed for name in variants.list_names()])


def read_populations(path: str, samples: Samples, journal: Journal) -> Strings:
    """A label for each sample, "" where the table has none."""
    labels = {tuple(row.fields[:-1]): row.fields[-1] for row in read_rows(path)}
    return strings(labels.get((fid, iid)) or labels.get((iid,), "") for fid, iid in zip(samples.fid, samples.iid))


def default_populations(samples: Samples) -> Strings | None:
    """The labels that the input gave, else the FIDs where they plainly name populations and not families."""
    if samples.population is not None:
        return samples.population
    return samples.fid if 1 < len(set(samples.fid)) <= len(samples) / 5 else None
