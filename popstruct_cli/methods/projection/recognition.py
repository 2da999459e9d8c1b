"""Finding a sample's fitted relatives by comparing its response to the sketch with their fingerprints."""

from statistics import NormalDist

import numpy as np

from popstruct_cli.core.arrays import Floats, Indices, Mask, Singles
from popstruct_cli.core.model import Members
from popstruct_cli.core.rows import even_spans
from popstruct_cli.core.samples import Samples
from popstruct_cli.engine.passes import Engine
from popstruct_cli.methods.projection.relatives import (
    SAME_GENOME,
    SHORTLIST,
    Candidates,
    Relatives,
    regress,
    share_variance,
)

SAME_ID_ERRORS = 3
"""One named candidate needs less evidence than the best of all. Our choice."""
PROBES = 128
CHUNK_FLOATS = 2**19


def namesakes(samples: Samples, members: Samples) -> Indices:
    """For each sample, the fitted one with its FID and IID, else with its IID, else −1."""
    by_both = {key: index for index, key in enumerate(zip(members.fid, members.iid, strict=True))}
    by_iid = {iid: index for (_, iid), index in by_both.items()}
    keys = zip(samples.fid, samples.iid, strict=True)
    return np.array([by_both.get(key, by_iid.get(key[1], -1)) for key in keys], np.int64)


def _rows_at_once(n_members: int) -> int:
    return max(32, min(256, CHUNK_FLOATS // max(n_members, 1)))


def search_bytes(n_members: int, engine: Engine) -> int:
    return engine.resources.threads * (20 * _rows_at_once(n_members) * n_members + 8 * CHUNK_FLOATS)


class Fingerprints:
    def __init__(self, members: Members, engine: Engine) -> None:
        self._engine = engine.quiet()
        self._levels, self._strength = members.fingerprint, np.maximum(members.strength, 1e-12).astype(np.float32)
        self.count, self.width = self._levels.shape
        self._lengths = np.sqrt(np.einsum("ij,ij->i", self._levels, self._levels, dtype=np.float32))

    def __getitem__(self, member: Indices) -> Singles:
        return self._levels[member] * self._strength[member][..., None]

    def _in_parts(self, rows: Indices) -> list[Indices]:
        return [rows[span] for span in even_spans(len(rows), _rows_at_once(self.count))]

    def _along(self, responses: Singles) -> Singles:
        """The length of each response along each fingerprint."""
        lengths = np.empty((len(responses), self.count), np.float32)
        for span in even_spans(self.count, CHUNK_FLOATS // 2 // self.width):
            lengths[:, span] = responses @ self._levels[span].astype(np.float32).T / self._lengths[span]
        return lengths

    def usual_chance(self) -> float:
        """The variance of shares that would make the typical fitted sample as like its nearest as it is.

        What most fitted samples have among themselves is ancestry on PCs that the model lacks, and marks no relative.
        """
        probes = self._in_parts(np.arange(0, self.count, -(-self.count // PROBES)))
        nearest = np.concatenate(list(self._engine.map(self._nearest_cosine, probes, "")))
        errors = max(NormalDist().inv_cdf(0.5 ** (1 / self.count)), 1)
        return max(float(np.median(nearest) / errors) ** 2 - 1 / self.width, 0)

    def _nearest_cosine(self, member: Indices) -> Singles:
        cosines = self._along(self._levels[member] / self._lengths[member, None])
        cosines[np.arange(len(member)), member] = 0
        return cosines.max(axis=1)

    def relatives(self, responses: Singles, chance: Floats, namesake: Indices) -> Relatives:
        """`chance` is the variance of the share that each sample has in common with a stranger."""
        relatives = Relatives.none(len(responses))
        named = (namesake >= 0) & self._could_be(responses, namesake, chance)
        relatives.identify(named, namesake[named])
        parts = self._in_parts(np.flatnonzero(~named))
        searches = self._engine.map(lambda rows: self._search(responses[rows], chance[rows]), parts, "")
        for found, rows in zip(searches, parts, strict=True):
            relatives.put(rows, found)
        return relatives

    def _search(self, responses: Singles, chance: Floats) -> Relatives:
        along, relatives = self._along(responses), Relatives.none(len(responses))
        # Most samples are strangers, as their best candidate shows.
        related = np.flatnonzero(self._regress(responses, along.argmax(axis=1)[:, None], chance).shared)
        shortlists = np.argpartition(-along[related], min(SHORTLIST, self.count) - 1, axis=1)[:, :SHORTLIST]
        for part in even_spans(len(related), CHUNK_FLOATS // SHORTLIST // self.width):
            rows = related[part]
            relatives.put(rows, self._regress(responses[rows], shortlists[part], chance[rows]))
        return relatives

    def _regress(self, responses: Singles, member: Indices, chance: Floats) -> Relatives:
        prints = self[member]
        products = (prints @ responses[:, :, None])[:, :, 0], prints @ prints.mT, (responses**2).sum(axis=1)
        with_sample, among, own = (each.astype(np.float64) for each in products)
        return regress(Candidates(member, with_sample, among, own, self.width), chance, self.count)

    def _could_be(self, responses: Singles, member: Indices, chance: Floats) -> Mask:
        """Whether the share is clearly above none, and as near to all as so many calls can show."""
        prints = self[member]
        size = (prints**2).sum(axis=1, dtype=np.float64)
        share = (responses * prints).sum(axis=1) / size
        unexplained = (responses**2).sum(axis=1) - share**2 * size
        margin = SAME_ID_ERRORS * np.sqrt(share_variance(unexplained, size, self.width, chance))
        return share > np.maximum(margin, np.minimum(1 - margin, SAME_GENOME))
