"""How many threads and how much memory this process may take. Free of NumPy, which must load after the caps are set."""

import os
import resource
from dataclasses import dataclass

import psutil

from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.wording import size_text

SHARED_NODE_THREADS = 4
BLAS_THREAD_VARIABLES = "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"


@dataclass(frozen=True)
class Resources:
    threads: int
    memory: int
    """The cap on resident bytes."""

    @classmethod
    def choose(cls, threads: int | None = None, memory: int | None = None) -> "Resources":
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return cls(threads or min(cores, SHARED_NODE_THREADS), memory or psutil.virtual_memory().total // 2)

    def cap_libraries(self) -> None:
        """Must run before NumPy loads: BLAS starts a thread per core as it does."""
        os.environ.update(dict.fromkeys(BLAS_THREAD_VARIABLES, str(self.threads)))
        # Idle OpenBLAS threads otherwise spin for a tenth of a second, on the cores that a pass needs.
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")

    def free(self) -> int:
        """The bytes that may still be allocated."""
        used = psutil.Process().memory_info()
        address_limit = resource.getrlimit(resource.RLIMIT_AS)[0]
        if address_limit == resource.RLIM_INFINITY:
            return int(self.memory - used.rss)
        return int(min(self.memory - used.rss, 0.8 * address_limit - used.vms))

    def require(self, n_bytes: float, work: str) -> None:
        """Refuse work that needs `n_bytes` more than is in use now, if they cannot be had."""
        if (lacking := n_bytes - self.free()) > 0:
            raise PopstructError(
                f"{work} needs about {size_text(self.memory + lacking)} of memory, and the limit is "
                f"{size_text(self.memory)}; raise --memory"
            )
