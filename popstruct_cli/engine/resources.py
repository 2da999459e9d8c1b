"""How many threads and how much memory this process takes. Free of NumPy, which must load after the caps are set."""

import ctypes
import os
import weakref
from contextlib import suppress
from dataclasses import dataclass, field

import psutil

from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.wording import size_text
from popstruct_cli.engine import limits

SHARED_NODE_THREADS = 4
BLAS_THREAD_VARIABLES = "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"
MEBIBYTE = 2**20
MIN_MEMORY = 300 * MEBIBYTE
PROGRAM_MEMORY = 270 * MEBIBYTE
"""Python and the libraries when numba has to compile, as measured. Without that they take under half."""
UNPLANNED_MEMORY = 48 * MEBIBYTE
"""Kept free, where there is no plan, for small arrays, late imports and what malloc holds on to."""
LIBRARY_ADDRESS_SPACE = 800 * MEBIBYTE
THREAD_ADDRESS_SPACE = 250 * MEBIBYTE
"""Stacks, a malloc arena and BLAS buffers: mapped, so ulimit -v counts them, but hardly used."""
KEPT_FREED = 64 * MEBIBYTE
HELPERS_PER_THREAD = 3
"""One of ours, and at times one each in the BLAS of NumPy and of SciPy."""


def reuse_freed_blocks() -> None:
    """For work of many passes. glibc may otherwise hand each block back to the system, and fault it in again."""
    trim_threshold, mmap_threshold = -1, -3
    with suppress(AttributeError):  # another C library
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 * MEBIBYTE)
        ctypes.CDLL(None).mallopt(trim_threshold, KEPT_FREED)


@dataclass
class Ledger:
    entries: dict[int, float] = field(default_factory=dict)
    """Bytes, by the id of the object that holds them."""
    planned: float = 0
    """What the steps of the plan need, beside the entries."""
    enough: float = 0
    """The entries and needs with which the plan is sure to succeed."""
    growth: float = 1
    """Until there is a plan: by what factor the work to come may exceed the reading of its input."""

    @property
    def total(self) -> float:
        return sum(self.entries.copy().values())


@dataclass(frozen=True)
class Resources:
    """Choices follow from the cap and the ledger, never from the resident size, so a run can be repeated."""

    threads: int
    memory: int
    """The cap on resident bytes."""
    remedy: str = "raise --memory"
    """What would lift the cap."""
    ledger: Ledger = field(default_factory=Ledger)

    @classmethod
    def choose(cls, threads: int | None = None, memory: int | None = None) -> "Resources":
        """The caps that the user gave, or the defaults, lowered to what the system allows."""
        cores = limits.usable_cores()
        if threads is None:
            allocated = limits.count_from_environment(*limits.ALLOCATED_CORES) or SHARED_NODE_THREADS
            threads = min(cores, allocated, limits.count_from_environment("OMP_NUM_THREADS") or cores)
        threads = min(threads, max(cores, SHARED_NODE_THREADS))  # more would only take memory
        machine, job, address_space = psutil.virtual_memory().total, limits.job_memory(), limits.address_space()
        caps = [(memory or machine // 2, "raise --memory"), (machine, "use a machine with more")]
        if job and job < machine:
            # The default leaves room for the other commands of a pipe.
            caps.append((int(job * 0.9), f"ask for more than the {size_text(job)} that this job or cgroup has"))
            caps.append((memory or max(int(job * 0.6), MIN_MEMORY), "raise --memory"))
        if address_space:
            threads = max(1, min(threads, (address_space - LIBRARY_ADDRESS_SPACE) // (3 * THREAD_ADDRESS_SPACE)))
            mapped = LIBRARY_ADDRESS_SPACE + threads * THREAD_ADDRESS_SPACE - MIN_MEMORY
            remedy = f"raise ulimit -v, now {size_text(address_space)}, to {size_text(mapped)} more than is needed"
            caps.append((max(address_space - mapped, 0), remedy))
        if threads > 1:
            threads = max(1, limits.startable_threads(HELPERS_PER_THREAD * threads) // HELPERS_PER_THREAD)
        chosen = cls(threads, *min(caps))
        if chosen.memory < MIN_MEMORY:
            raise chosen._refusal("any command", MIN_MEMORY)
        return chosen

    def cap_libraries(self) -> None:
        """Must run before NumPy loads: BLAS starts a thread per core as it does. See `Engine.blas_threads`."""
        os.environ.update(dict.fromkeys(BLAS_THREAD_VARIABLES, "1"))
        # Idle OpenBLAS threads otherwise spin for a tenth of a second, on the cores that a pass needs.
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")

    def reuse_blocks_if_ample(self) -> None:
        """For commands that do little but read. Each thread may then keep what it has freed."""
        if self.free() > 16 * KEPT_FREED * self.threads:
            reuse_freed_blocks()

    def enter(self, owner: object, n_bytes: float) -> None:
        """Count what `owner` holds for as long as it lives, in place of any earlier figure."""
        if id(owner) not in self.ledger.entries:
            weakref.finalize(owner, self.ledger.entries.pop, id(owner))
        self.ledger.entries[id(owner)] = n_bytes

    def take(self, owner: object, n_bytes: float, work: str) -> None:
        """Require what `owner` is about to hold beyond its entry, and enter it."""
        self.require(n_bytes - self.entry(owner), work)
        self.enter(owner, n_bytes)

    def entry(self, owner: object) -> int:
        return int(self.ledger.entries.get(id(owner), 0))

    def free(self) -> int:
        """The bytes for the step at hand."""
        return int(self.memory - PROGRAM_MEMORY - self.ledger.total)

    def spare(self) -> int:
        """The bytes that no planned step needs: for holding what only makes the work quicker."""
        return max(0, int(self.free() - self.ledger.planned))

    def plan(self, n_bytes: float, work: str, enough: float = 0) -> None:
        """Refuse a series of steps, or keep room for them from now on. Refusals name at least `enough`."""
        self.ledger.growth, self.ledger.enough = 1, max(self.ledger.enough, self.ledger.total + enough)
        if n_bytes > self.free():
            raise self._lacking(work, n_bytes - self.free())
        self.ledger.planned = max(self.ledger.planned, n_bytes)

    def require(self, n_bytes: float, work: str) -> None:
        """The guard for what no plan foresaw: refuse work whose `n_bytes` would take the resident size past the cap."""
        unused = self.memory - psutil.Process().memory_info().rss - UNPLANNED_MEMORY * (not self.ledger.planned)
        if n_bytes > unused:
            raise self._lacking(work, n_bytes - min(self.free(), unused))

    def share(self, n_shares: int) -> "Resources":
        """For one of several analyses that run side by side, on a thread each."""
        others = self.ledger.total + self.free() * (1 - 1 / n_shares)
        return Resources(1, self.memory, self.remedy, Ledger({0: others}))

    def _lacking(self, work: str, n_bytes: float) -> PopstructError:
        data = max(self.ledger.growth * (self.memory + n_bytes - PROGRAM_MEMORY), self.ledger.enough)
        return self._refusal(work, PROGRAM_MEMORY + data * 4 / 3)  # a spooled input may take a quarter

    def _refusal(self, work: str, needed: float) -> PopstructError:
        return PopstructError(
            f"{work} needs about {size_text(needed)} of memory, and the limit is {size_text(self.memory)}; "
            f"{self.remedy}"
        )
