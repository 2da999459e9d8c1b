"""Time whole processes against the peers on PATH, and print a Markdown table: `make bench`."""

import argparse
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.bench.cases import CASES, HAPMAP3, INPUTS, Case

# Debian puts a wrapper with other options on PATH under the name smartpca.
PATH = os.pathsep.join([str(Path(sys.executable).parent), "/usr/lib/eigensoft", os.environ["PATH"]])
AS_INSTALLED = {"PATH": PATH, "PYTHONDONTWRITEBYTECODE": ""}
REPEAT_FOR_SECONDS = 3
MAX_REPEATS = 5


def run(script: str, folder: str, environment: dict[str, str]) -> tuple[float, float]:
    """Seconds, and the peak resident MiB of the largest process."""
    command = ["bash", "-e", "-o", "pipefail", "-c", script]
    with tempfile.TemporaryFile() as log:
        started = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=folder, env=os.environ | AS_INSTALLED | environment, stdout=log, stderr=log
        )
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if process.returncode:
            log.seek(0)
            sys.exit(f"{script}\nfailed:\n{log.read().decode()[-2000:]}")
    return seconds, usage.ru_maxrss / 1024


def measure(script: str, folder: str, environment: dict[str, str]) -> tuple[float, float]:
    """The median of several runs if they are short."""
    os.sync()  # or the writing of earlier outputs would be timed too
    runs = [run(script, folder, environment)]
    while sum(seconds for seconds, _ in runs) < REPEAT_FOR_SECONDS and len(runs) < MAX_REPEATS:
        runs.append(run(script, folder, environment))
    return statistics.median(seconds for seconds, _ in runs), max(peak for _, peak in runs)


@contextmanager
def other_jobs(count: int) -> Iterator[None]:
    jobs = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for job in jobs:
            job.kill()
            job.wait()


def prepare(name: str, data: Path) -> Path:
    if name == HAPMAP3:
        return Path(os.environ["POPSTRUCT_HAPMAP3"], "hapmap3").resolve()
    prefix = data / re.sub(r"\W+", "_", name)
    if not prefix.with_suffix(".bed").exists():
        run(f"popstruct simulate cohort {INPUTS[name]} --seed 2027 --out {prefix}", str(data), {})
    run(f"cat {prefix}.bed > /dev/null", str(data), {})
    return prefix


def our_script(case: Case, values: dict[str, object]) -> str:
    steps = [f"popstruct {step.format(**values)} --threads {case.threads}" for step in case.ours.split(" | ")]
    script = " | ".join(steps) + ("" if case.ours.startswith("smartpca") else " --out ours")
    return f"export XDG_CACHE_HOME=$(mktemp -d -p $PWD); {script}" if case.cold else script


@contextmanager
def dask_option(workers: int) -> Iterator[str]:
    if not workers:
        yield ""
        return
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as dask:
        yield f" --scheduler {dask.scheduler_address}"


def row(case: Case, data: Path, peers_timed: dict[str, tuple[float, float]]) -> str:
    if case.input == HAPMAP3 and "POPSTRUCT_HAPMAP3" not in os.environ:
        return f"| {case.name} | {case.input} | needs POPSTRUCT_HAPMAP3 | | | | | |"
    values = {"x": prepare(case.input, data), "threads": case.threads}
    peer, program = case.peer.format(**values), case.peer.partition(" ")[0]
    has_peer = bool(peer and shutil.which(program, path=PATH))
    if "plink2" in case.setup and not shutil.which("plink2", path=PATH):
        return f"| {case.name} | {case.input} | needs plink2 | | | | | |"
    with tempfile.TemporaryDirectory(dir=data) as folder, dask_option(case.workers) as scheduler, other_jobs(case.busy):
        script = our_script(case, values) + scheduler
        run(case.setup.format(**values), folder, {})
        if case.warm_up and not case.cold:
            run(script, folder, {})
        seconds, peak = measure(script, folder, {})
        cells = f"| {case.name} | {case.input} | {seconds:.2f} | {peak:.0f} |"
        if not has_peer:
            return f"{cells} {f'{program} is not on PATH' if peer else ''} | | | |"
        if (key := f"{case.input} {case.setup} {case.busy} {peer}") not in peers_timed:
            if program == "popstruct":
                run(peer, folder, {})  # its kernels may be others
            peers_timed[key] = measure(peer, folder, {"OPENBLAS_NUM_THREADS": str(case.threads)})
    peer_seconds, peer_peak = peers_timed[key]
    name = {"python": "msprime", "Rscript": "pcadapt"}.get(program, case.peer_name or program)
    return f"{cells} {name} | {peer_seconds:.2f} | {peer_peak:.0f} | {peer_seconds / seconds:.2f}x |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="folder that keeps the simulated inputs")
    parser.add_argument("--only", default="", help="regular expression for the names of the cases to run")
    arguments = parser.parse_args()
    arguments.data.mkdir(parents=True, exist_ok=True)
    print("| Work | Samples × variants | Seconds | MiB | Peer | Seconds | MiB | Peer / ours |")
    print("|---|---|--:|--:|---|--:|--:|--:|")
    peers_timed: dict[str, tuple[float, float]] = {}
    for case in CASES:
        if re.search(arguments.only, case.name):
            print(row(case, arguments.data.resolve(), peers_timed), flush=True)


if __name__ == "__main__":
    main()
