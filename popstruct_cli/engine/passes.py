"""Passes over blocks of variants.

The engine reads the blocks, runs a task on each, and joins or adds up what comes back. A task may run in another
process, so it is a module-level function, or a `functools.partial` of one, and changes nothing shared.
"""

import itertools
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, TypeVar, cast

import numpy as np

from popstruct_cli.core.arrays import Array
from popstruct_cli.core.calls import Block, CallsInMemory, CallView, cells_of, in_files, kind_of, stored_bytes
from popstruct_cli.core.estimates import CellBlock
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.core.journal import Hushed, Journal
from popstruct_cli.core.rows import even_spans
from popstruct_cli.engine.limits import idle_cores
from popstruct_cli.engine.resources import Resources
from popstruct_cli.kernels.genotype.calls import select_samples

if TYPE_CHECKING:
    from popstruct_cli.engine.checkpoints import Checkpoints
    from popstruct_cli.engine.cluster import Cluster

Item = TypeVar("Item")
Result = TypeVar("Result")
Total = TypeVar("Total", bound=Array)

BLOCK_BYTES = 2**21
"""Packed bytes in a block by default: it stays in cache between being read and being used."""

MAX_HELD_BYTES = 2**31
"""Beyond this, reading again costs little beside the work, and the node is shared."""

LARGE_PRODUCT = 5e8
"""In multiplications: tens of milliseconds."""


def read_block(calls: CallView, span: slice) -> Block:
    packed, columns = calls.source.read(calls.rows[span]), calls.columns
    chosen = len(columns) != calls.source.n_samples or (np.diff(columns) != 1).any()
    if kind := kind_of(calls.source):
        cells = packed.view(np.uint16)
        return cast(Block, CellBlock(cells.take(columns, axis=1) if chosen else cells, kind, span.start))
    if chosen:
        packed = select_samples(packed, columns)
    return Block(packed, len(columns), span.start)


@dataclass
class Engine:
    """Runs passes, and carries what every step needs: the budget and the journal."""

    resources: Resources = field(default_factory=Resources.choose)
    journal: Journal = field(default_factory=Journal)
    cluster: "Cluster | None" = None
    checkpoints: "Checkpoints | None" = None

    def quiet(self) -> "Engine":
        """The same engine, for passes within work that shows its own progress."""
        return replace(self, journal=Journal())

    def hushed(self) -> "Engine":
        return replace(self, journal=Hushed(self.journal))

    def blas_threads(self, multiplications: float) -> AbstractContextManager[object]:
        """BLAS has one thread unless a call is large and cores are idle: its threads spin while they wait for one."""
        if multiplications < LARGE_PRODUCT or self.resources.threads == 1:
            return nullcontext()
        from threadpoolctl import threadpool_limits

        return cast(
            AbstractContextManager[object], threadpool_limits(max(1, min(self.resources.threads, idle_cores())))
        )

    def workers(self, calls: CallView) -> int:
        """How many share a pass over these calls."""
        cluster = self._cluster_for(calls)
        return len(cluster.slots()) if cluster else self.resources.threads

    def spans(self, genotypes: Genotypes, size: int | None = None, work_bytes: float = 0) -> list[slice]:
        """Cut the variants into blocks of at most `size`, smaller if memory is short.

        `work_bytes` is what the task allocates for each variant of its block.
        """
        stored = stored_bytes(genotypes.calls.source)
        size = size or max(64, min(BLOCK_BYTES // max(stored, 1), 16384))
        bytes_per_variant = self.resources.threads * (4 * stored + work_bytes)
        self.resources.require(min(size, 16) * bytes_per_variant, "a block of variants")
        free = self.resources.free()
        while size > 16 and size * bytes_per_variant > free / 2:
            size //= 2
        return even_spans(genotypes.n_variants, size)

    def blocks(
        self, genotypes: Genotypes, task: Callable[[Block], Result], label: str, spans: Sequence[slice] | None = None
    ) -> Iterator[Result]:
        """`task` of each block, in order. `spans` may overlap, and need not cover every variant."""
        spans = self.spans(genotypes) if spans is None else spans
        on_block = partial(_run_on_block, task, genotypes.calls)
        if task is packed_calls:  # the calls themselves are wanted here
            return self.map(on_block, spans, label)
        return self.spread(on_block, spans, label, genotypes.calls)

    def stack(
        self, genotypes: Genotypes, task: Callable[[Block], Total], label: str, spans: Sequence[slice] | None = None
    ) -> Total:
        """Join the results of a task that gives a row for each variant."""
        results = self.blocks(genotypes, task, label, spans)
        first = next(results)
        stacked, filled = np.empty_like(first, shape=(genotypes.n_variants, *first.shape[1:])), 0
        for rows in itertools.chain([first], results):
            stacked[filled : filled + len(rows)] = rows
            filled += len(rows)
        return stacked

    def accumulate(
        self,
        genotypes: Genotypes,
        start: Callable[[], Total],
        add: Callable[[Block, Total], None],
        label: str,
        spans: Sequence[slice] | None = None,
    ) -> Total:
        """A sum over blocks. Each worker makes one array with `start`, and `add`s its share of the blocks into it."""
        spans = self.spans(genotypes) if spans is None else spans
        workers = max(1, min(self.resources.threads, len(spans)))
        add_share = partial(_add_share, start, add, genotypes.calls)
        stopped = threading.Event()
        with self.journal.progress(label, len(spans)) as advance:

            def share_of(worker: int) -> Iterator[slice]:
                for span in itertools.takewhile(lambda _: not stopped.is_set(), spans[worker::workers]):
                    yield span
                    advance(1)

            if cluster := self._cluster_for(genotypes.calls):
                return cluster.sum(add_share, spans, advance)
            if workers == 1:
                return add_share(share_of(0))
            with self._threads() as pool:
                try:
                    totals = pool.map(add_share, map(share_of, range(workers)))
                    total = next(totals)
                    for share in totals:
                        np.add(total, share, out=total)
                    return total
                finally:
                    stopped.set()

    def spread(
        self, task: Callable[[Item], Result], items: Sequence[Item], label: str, calls: CallView
    ) -> Iterator[Result]:
        """Like `map`, but on the cluster if there is one. For a task that reads `calls` by itself."""
        cluster = self._cluster_for(calls)
        return (
            self._with_progress(cluster.map(task, items), label, len(items))
            if cluster
            else self.map(task, items, label)
        )

    def map(self, task: Callable[[Item], Result], items: Sequence[Item], label: str) -> Iterator[Result]:
        """`task` of each item, in order, on this machine's threads. Few results wait at a time."""
        in_parallel = self.resources.threads > 1 and len(items) > 1
        results = self._map_in_threads(task, items) if in_parallel else map(task, items)
        return self._with_progress(results, label, len(items))

    def hold(self, genotypes: Genotypes) -> Genotypes:
        """The same genotypes, with the selected calls in memory if they fit easily. Worth it before several passes."""
        calls = genotypes.calls
        whole = (len(calls.rows), len(calls.columns)) == (calls.source.n_variants, calls.source.n_samples)
        # Cells are too large to be worth a second copy.
        if ((whole or genotypes.kind) and isinstance(calls.source, CallsInMemory)) or self._cluster_for(calls):
            return genotypes
        if genotypes.packed_bytes > min(self.resources.spare() / 4, MAX_HELD_BYTES):
            return genotypes
        packed = np.empty((genotypes.n_variants, stored_bytes(calls.source, genotypes.n_samples)), np.uint8)
        self.resources.enter(packed, packed.nbytes)

        def fill(span: slice) -> None:
            packed[span] = packed_calls(read_block(calls, span))

        list(self.map(fill, self.spans(genotypes), "Reading genotypes"))
        held = CallsInMemory(packed, genotypes.n_samples, genotypes.kind)
        return replace(genotypes, calls=Genotypes.of(genotypes.samples, genotypes.variants, held).calls)

    def _cluster_for(self, calls: CallView) -> "Cluster | None":
        return self.cluster if in_files(calls.source) else None

    def _with_progress(self, results: Iterator[Result], label: str, total: int) -> Iterator[Result]:
        with self.journal.progress(label, total) as advance:
            for result in results:
                advance(1)
                yield result

    def _map_in_threads(self, task: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        waiting: deque[Future[Result]] = deque()
        with self._threads() as pool:
            for item in items:
                waiting.append(pool.submit(task, item))
                if len(waiting) > 2 * self.resources.threads:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()

    @contextmanager
    def _threads(self) -> Iterator[ThreadPoolExecutor]:
        pool = ThreadPoolExecutor(self.resources.threads)
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


def packed_calls(block: Block) -> Array:
    return cells_of(block).view(np.uint8) if isinstance(block, CellBlock) else block.packed


def _add_share(
    start: Callable[[], Total], add: Callable[[Block, Total], None], calls: CallView, spans: Iterable[slice]
) -> Total:
    total = start()
    for span in spans:
        add(read_block(calls, span), total)
    return total


def _run_on_block(task: Callable[[Block], Result], calls: CallView, span: slice) -> Result:
    return task(read_block(calls, span))
