"""The tables of pairs, written as they are computed."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from popstruct_cli.core.arrays import Indices, Table
from popstruct_cli.core.rows import even_spans
from popstruct_cli.core.samples import Samples
from popstruct_cli.core.text import TextColumn
from popstruct_cli.engine.passes import Engine
from popstruct_cli.kernels.parse.decimals import format_decimals
from popstruct_cli.kernels.parse.text import join_fields
from popstruct_cli.methods.kinship.adjusted import AdjustedPairs, KinshipEstimator, adjusted_kinship
from popstruct_cli.methods.kinship.king import KinshipBatch
from popstruct_cli.methods.kinship.naming import DEGREES

if TYPE_CHECKING:
    from popstruct_cli.pipeline.survey import Survey

HEADER = b"FID1\tIID1\tFID2\tIID2\tkinship\n"
BATCH_PAIRS = 2**18


@dataclass
class KinshipTable:
    samples: Samples
    engine: Engine
    n_pairs: int = 0
    at_least: Indices = field(default_factory=lambda: np.zeros(len(DEGREES), np.int64))

    def chunks(self, batches: Iterable[KinshipBatch]) -> Iterator[bytes]:
        names = join_fields([TextColumn.of(self.samples.fid), TextColumn.of(self.samples.iid)])
        quiet, header = self.engine.quiet(), HEADER
        for pairs in batches:  # the header waits for the first, so that a refusal leaves no output
            self.n_pairs += len(pairs.kinship)
            self.at_least += [np.count_nonzero(pairs.kinship > bound) for bound in DEGREES.values()]
            yield header
            header = b""
            yield from quiet.map(partial(_rows, names, pairs), even_spans(len(pairs.kinship), 2**14), "Writing pairs")
        yield header

    @property
    def by_degree(self) -> dict[str, int]:
        """Of the pairs written so far."""
        return dict(zip(DEGREES, np.diff(self.at_least, prepend=0).tolist(), strict=True))


def _rows(names: TextColumn, pairs: KinshipBatch, span: slice) -> bytes:
    later, earlier = names.take(pairs.later[span]), names.take(pairs.earlier[span])
    return join_fields([later, earlier, format_decimals(pairs.kinship[span])]).buffer


@dataclass
class AdjustedTable:
    """The counts are of the pairs written so far."""

    survey: "Survey"
    engine: Engine
    n_pairs: int = 0
    by_degree: Counter[str] = field(default_factory=Counter)

    def parts(self, threshold: float | None, every_pair: bool) -> Iterator[Table]:
        """The pairs with a kinship of at least `threshold`, among all or among those proposed."""
        found = self.survey
        ancestry, links = (found.genotypes, found.scores, found.founders), found.links
        proposed = links.pairs.take(links.linked | (links.kinship > (threshold or 0) / 2))
        first, second = proposed.first, proposed.second
        for pairs in self._every_pair() if every_pair else [adjusted_kinship(*ancestry, first, second, self.engine)]:
            listed = pairs if threshold is None else pairs.take(pairs.kinship >= threshold)
            self.n_pairs += len(listed)
            self.by_degree.update(listed.counts)
            yield listed.table(found.genotypes.samples)

    def _every_pair(self) -> Iterator[AdjustedPairs]:
        """In KING's order. Each batch is estimated along with the relatives, which bear on its pairs."""
        found, engine = self.survey, self.engine
        rows = np.arange(found.genotypes.n_samples)
        estimator = KinshipEstimator.of(found.genotypes, found.scores, found.founders, rows, engine.quiet())
        relatives = np.array([found.pairs.first, found.pairs.second])[:, found.pairs.related]
        starts = rows * (rows - 1) // 2
        places, n_pairs = starts[relatives[0]] + relatives[1], int(rows.sum())
        size = int(np.clip(engine.resources.free() // (4 * estimator.bytes_per_pair), 1024, BATCH_PAIRS))
        with engine.journal.progress("Estimating kinship", n_pairs) as advance:
            for span in even_spans(n_pairs, size):
                batch = np.append(np.r_[span], places[(places < span.start) | (places >= span.stop)])
                later = np.searchsorted(starts, batch, side="right") - 1
                yield estimator.estimate(later, batch - starts[later]).take(slice(span.stop - span.start))
                advance(span.stop - span.start)
