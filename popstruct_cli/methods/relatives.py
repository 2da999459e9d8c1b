"""Choosing samples among which no two are related, by plink2's rule."""

import heapq

import numpy as np

from popstruct_cli.core.arrays import Array, Mask
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.engine.passes import Engine
from popstruct_cli.methods.kinship import for_kinship, kinship_pairs

HIGHEST_KINSHIP = 0.5
BYTES_PER_LINK = 64


def drop_relatives(genotypes: Genotypes, cutoff: float, engine: Engine) -> Genotypes:
    keep = unrelated(genotypes, cutoff, engine)
    return engine.journal.keep_samples(genotypes, keep, f"kinship with another sample above --king-cutoff {cutoff:g}")


def unrelated(genotypes: Genotypes, cutoff: float, engine: Engine) -> Mask:
    """The samples to keep so that no pair has a kinship above `cutoff`."""
    if cutoff >= HIGHEST_KINSHIP:
        return np.ones(genotypes.n_samples, np.bool_)
    links, n_links = [np.empty((2, 0), np.int32)], 0
    for pairs in kinship_pairs(for_kinship(genotypes, engine), engine, cutoff):
        links.append(np.array([pairs.later, pairs.earlier], np.int32)[:, pairs.kinship > cutoff])
        n_links += links[-1].shape[1]
        engine.resources.require(BYTES_PER_LINK * n_links, f"holding {n_links:,} or more pairs above --king-cutoff")
    return break_links(np.concatenate(links, axis=1), genotypes.n_samples)


def break_links(links: Array, n_samples: int) -> Mask:
    """Which samples stay. `links` has shape (2, pairs).

    While links remain: if a sample has one partner, the first such sample's partner goes; otherwise the first sample
    with the most partners does.
    """
    ends = links.ravel()
    partners = links[::-1].ravel()[np.argsort(ends, kind="stable")]
    degree = np.bincount(ends, minlength=n_samples)
    bounds = np.append(0, np.cumsum(degree))
    kept = np.ones(n_samples, np.bool_)

    def partners_of(sample: int) -> Array:
        all_partners = partners[bounds[sample] : bounds[sample + 1]]
        return all_partners[kept[all_partners]]

    # Two heaps whose entries go stale as degrees fall, and are checked as they come to the top.
    with_one = np.flatnonzero(degree == 1).tolist()
    by_degree = sorted((-count, sample) for sample, count in enumerate(degree.tolist()) if count > 1)
    while with_one or by_degree:
        if with_one:
            if degree[sample := heapq.heappop(with_one)] != 1:
                continue
            sample = partners_of(sample)[0]
        else:
            rank, sample = heapq.heappop(by_degree)
            if degree[sample] != -rank:
                if degree[sample] > 1:
                    heapq.heappush(by_degree, (-int(degree[sample]), sample))
                continue
        freed = partners_of(sample)
        kept[sample], degree[sample] = False, 0
        degree[freed] -= 1
        for partner in freed[degree[freed] == 1].tolist():
            heapq.heappush(with_one, partner)
    return kept
