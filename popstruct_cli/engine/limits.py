"""What the machine, the batch scheduler and the administrator allow this process."""

import os
import resource
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import product
from pathlib import Path

import psutil

ALLOCATED_CORES = "SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "NCPUS", "PBS_NUM_PPN", "NSLOTS", "LSB_DJOB_NUMPROC"
SLURM_MEMORY = {
    "SLURM_MEM_PER_NODE": (),
    "SLURM_MEM_PER_CPU": ("SLURM_CPUS_ON_NODE", "SLURM_CPUS_PER_TASK"),
    "SLURM_MEM_PER_GPU": ("SLURM_GPUS_ON_NODE",),
}
"""Each way to ask for memory, and where to find how many times this node gives it."""
IDLE_WATCH_SECONDS, IDLE_VALID_SECONDS = 0.05, 10
CGROUP_LIST = Path("/proc/self/cgroup")
CGROUP_ROOT = Path("/sys/fs/cgroup")


def count_from_environment(*names: str) -> int | None:
    values = (os.environ.get(name, "") for name in names)
    return next((int(value) for value in values if value.isdecimal() and int(value)), None)


def _cgroup_numbers(controller: str, *file_names: str) -> Iterator[list[int]]:
    """The numbers in the named files, for this process's cgroup and each one above it that sets them."""
    with suppress(OSError):
        for line in CGROUP_LIST.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                own = Path(path.lstrip("/"))
                # Version 1 mounts controllers together, under their names in any order.
                mounts = [each for each in CGROUP_ROOT.iterdir() if controller in each.name.split(",")]
                for mount, folder in product(mounts if controllers else [CGROUP_ROOT], (own, *own.parents)):
                    with suppress(OSError, ValueError):  # no such file, or "max"
                        files = (mount / folder / name for name in file_names)
                        yield [int(word) for file in files for word in file.read_text().split()]


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = [*_cgroup_numbers("cpu", "cpu.max"), *_cgroup_numbers("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([cores] + [-(-quota // period) for quota, period in quotas if quota > 0])


def job_memory() -> int | None:
    """The least of the cgroup limits and Slurm's allocation, in bytes."""
    names = "memory.max", "memory.high", "memory.limit_in_bytes"
    limits = [numbers[0] for name in names for numbers in _cgroup_numbers("memory", name)]
    for mebibytes, counts in SLURM_MEMORY.items():
        if each := count_from_environment(mebibytes):
            limits.append(each * (count_from_environment(*counts) or 1) * 2**20)
    return min(limits, default=None)


def address_space() -> int | None:
    """ulimit -v, in bytes."""
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return None if limit == resource.RLIM_INFINITY else limit


def startable_threads(wanted: int) -> int:
    """How many of `wanted` more threads start. ulimit -u counts all of a user's processes, so only trying tells."""
    release, started = threading.Event(), []
    with suppress(RuntimeError):
        for _ in range(wanted):
            (thread := threading.Thread(target=release.wait, daemon=True)).start()
            started.append(thread)
    release.set()
    for thread in started:
        thread.join()
    return len(started)


def idle_cores() -> int:
    """How many of the usable cores nobody has used for a moment, while this thread slept."""
    return _idle_cores(int(time.monotonic() / IDLE_VALID_SECONDS))


@lru_cache(maxsize=1)
def _idle_cores(period: int) -> int:
    loads, usable = psutil.cpu_percent(IDLE_WATCH_SECONDS, percpu=True), os.sched_getaffinity(0)
    return sum(load < 50 for core, load in enumerate(loads) if core in usable)
