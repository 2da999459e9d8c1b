"""Passes on real Dask worker processes, on the loopback interface."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import dask
import dask_jobqueue  # noqa: F401  (its defaults must be there before a test sets any)
import numpy as np
import pytest
from distributed import Client, LocalCluster

from popstruct_cli.core.errors import PopstructError, UsageError
from popstruct_cli.core.journal import Journal
from popstruct_cli.engine.cluster import QUIET_AND_CLOSED, Cluster
from popstruct_cli.engine.passes import Engine
from popstruct_cli.engine.slurm import Slurm
from popstruct_cli.methods.counting import signflip, signflip_null
from popstruct_cli.methods.factors.fit import fit_factors
from popstruct_cli.methods.factors.whitened import Whitened
from popstruct_cli.methods.kinship import sieve
from popstruct_cli.methods.kinship.king import pairs_above
from popstruct_cli.methods.pca import rounded_gram
from popstruct_cli.methods.pca.components import covariance_of
from tests.support import COHORT, PROGRAM, popstruct, random_copies, read_fileset, read_table, refusal, write_fileset
from tests.uncertain import write_benchmark


@pytest.fixture
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**settings) as cluster, Client(cluster) as client:
        yield client


def tasks_done(client):
    return list(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def assert_same_tables(first, second, *suffixes):
    for suffix in suffixes:
        expected = read_table(second + suffix)
        for name, column in read_table(first + suffix).items():
            if column.dtype.kind == "f":
                np.testing.assert_allclose(column, expected[name], rtol=1e-5, atol=1e-6)
            else:
                assert column.tolist() == expected[name].tolist()


def test_run_gives_the_single_process_result(client):
    client.write_scheduler_file("scheduler.json")
    popstruct("run", "--bfile", COHORT, "--out", "alone", "--no-report")
    done = popstruct("run", "--bfile", COHORT, "--out", "spread", "--no-report", "--scheduler", "scheduler.json")
    assert "Using 2 workers" in done.stderr
    assert min(tasks_done(client)) > 0
    assert_same_tables("spread", "alone", ".summary.tsv", ".eigenval.tsv", ".eigenvec.tsv", ".map.tsv")


def test_sample_checks_and_adjusted_kinship_give_the_single_process_result(client):
    client.write_scheduler_file("scheduler.json")
    for command in ["qc"], ["kinship", "--method", "adjusted"]:
        popstruct(*command, "--bfile", COHORT, "--out", "alone")
        popstruct(*command, "--bfile", COHORT, "--out", "spread", "--scheduler", "scheduler.json")
    assert min(tasks_done(client)) > 0
    assert_same_tables("spread", "alone", ".samples.tsv", ".kinship.tsv")


def test_the_passes_of_large_cohorts_give_the_single_process_result(client, monkeypatch):
    for module, name in (rounded_gram, "LEAST_WORK"), (sieve, "MIN_SAMPLES"), (signflip, "MANY_CALLS"):
        monkeypatch.setattr(module, name, 0)
    copies = random_copies(80_000, [300, 250], fst=0.05, missing=0.01)
    copies[::2, 7] = copies[::2, 3]
    write_fileset("x", copies)
    found = []
    for engine in Engine(), Engine(cluster=Cluster(client, Journal(), lambda: None)):
        genotypes = read_fileset("x", engine)
        covariance = covariance_of(genotypes, engine)
        assert 1e-6 < np.abs(covariance.matrix - covariance.data.gram()).max() < 1e-4  # so it was summed in bytes
        assert [pair.tolist() for pair in pairs_above(genotypes, 0.0442, engine, proposing=True)[:2]] == [[7], [3]]
        monkeypatch.setattr(signflip_null, "MAX_HELD_SAMPLES", 0)
        axes = signflip.real_axes(fit_factors(Whitened.start(covariance)), 0.05)
        found.append([*covariance.top(10).values, *np.log(axes.p_values)])
    assert min(tasks_done(client)) > 0
    np.testing.assert_allclose(found[0][:10], found[1][:10], rtol=1e-6)
    np.testing.assert_allclose(found[0][10:], found[1][10:], atol=0.05)


def test_run_on_dosages_gives_the_single_process_result(client):
    client.write_scheduler_file("scheduler.json")
    write_benchmark("x.bgen", 120, 3000)
    popstruct("run", "--bgen", "x.bgen", "--out", "alone", "--no-report")
    popstruct("run", "--bgen", "x.bgen", "--out", "spread", "--no-report", "--scheduler", "scheduler.json")
    assert min(tasks_done(client)) > 0
    assert_same_tables("spread", "alone", ".summary.tsv", ".eigenval.tsv", ".samples.tsv")


def test_a_worker_killed_part_way_changes_nothing(client):
    popstruct("simulate", "cohort", "--samples", 1500, "--sites", 20000, "--seed", 1, "--out", "x")
    arguments = ["pca", "--bfile", "x", "--solver", "iterative", "--quiet"]
    popstruct(*arguments, "--out", "alone")
    victim = min(client.run(os.getpid).values())
    with subprocess.Popen([PROGRAM, *arguments, "--out", "spread", "--scheduler", client.scheduler.address]) as process:
        while process.poll() is None and min(tasks_done(client)) < 15:
            time.sleep(0.02)
        assert process.poll() is None
        os.kill(victim, signal.SIGKILL)
    assert process.returncode == 0
    assert_same_tables("spread", "alone", ".eigenval.tsv", ".eigenvec.tsv")


def test_a_scheduler_that_is_not_there_is_named():
    assert "absent.json is neither a file nor an address" in refusal(
        "pca", "--bfile", COHORT, "--scheduler", "absent.json"
    )
    assert "not both" in refusal("pca", "--bfile", COHORT, "--scheduler", "a", "--slurm", 1, status=2)


def test_slurm_jobs_are_closed_to_other_users():
    slurm = Slurm(jobs=2, threads=3, memory=2**31, options=["--partition=short"])
    with dask.config.set(QUIET_AND_CLOSED | {"jobqueue.slurm.interface": "lo"}), slurm.cluster() as cluster:
        script = cluster.job_script()
        assert cluster.scheduler_address.startswith("tls://127.0.0.1")
        assert cluster.security.require_encryption
        for expected in "#SBATCH --cpus-per-task=3", "#SBATCH --partition=short", "--tls-key", "--no-dashboard":
            assert expected in script
        keys = list(Path().rglob("*"))
        assert len(keys) > 3
        assert all(key.stat().st_mode & 0o077 == 0 for key in keys)
    assert not list(Path().iterdir())
    with pytest.raises(UsageError, match="not one sbatch option"):
        Slurm(1, 1, None, ["--time=5\necho more"]).cluster().__enter__()


def test_the_site_s_settings_hold():
    site = {
        "walltime": "12:00:00",
        "worker-extra-args": ["--lifetime", "9h"],
        "scheduler-options": {"host": "127.0.0.1"},
    }
    settings = QUIET_AND_CLOSED | {f"jobqueue.slurm.{key}": value for key, value in site.items()}
    with dask.config.set(settings), Slurm(1, 1, None, []).cluster() as cluster:
        assert "#SBATCH -t 12:00:00" in cluster.job_script()
        assert "--lifetime 9h --no-dashboard" in cluster.job_script()
        assert cluster.scheduler_address.startswith("tls://127.0.0.1")


def stand_in_slurm(**scripts):
    """The environment for a run whose sbatch, scancel and squeue are these scripts, with no real ones in reach."""
    (folder := Path("bin").absolute()).mkdir()
    for name, script in ({"scancel": "exit 0", "squeue": "exit 1"} | scripts).items():
        (folder / name).write_text(f"#!/bin/bash\n{script}\n")
        (folder / name).chmod(0o755)
    return os.environ | {"PATH": f"{folder}:{os.environ['PATH']}", "DASK_JOBQUEUE__SLURM__INTERFACE": "lo"}


RUN_HERE = f"""exec {sys.executable} -c '
import subprocess as s, sys
job = s.Popen(["bash", "-c", open(sys.argv[1]).read()], stdout=s.DEVNULL, stderr=s.DEVNULL, start_new_session=True)
print("Submitted batch job", job.pid)' "$1"
"""


def test_a_refusal_by_sbatch_is_shown():
    environment = stand_in_slurm(sbatch="echo 'invalid partition specified' >&2; exit 1")
    assert "invalid partition specified" in refusal("pca", "--bfile", COHORT, "--slurm", 1, env=environment)


def test_slurm_works_from_a_folder_with_any_name():
    environment = stand_in_slurm(sbatch=RUN_HERE, scancel="kill -- -$1")
    (folder := Path("my data's $HOME; x")).mkdir()
    popstruct("pca", "--bfile", COHORT, "--slurm", 1, "--threads", 1, "--out", "spread", env=environment, cwd=folder)
    popstruct("pca", "--bfile", COHORT, "--out", "alone")
    assert_same_tables(f"{folder}/spread", "alone", ".eigenval.tsv")


def test_a_worker_refuses_a_file_that_was_replaced(client):
    for seed, prefix in enumerate(["x", "new"]):
        write_fileset(prefix, random_copies(50, 8, seed=seed))
    engine = Engine(cluster=Cluster(client, Journal(), lambda: None))
    genotypes = read_fileset("x", engine)
    assert list(engine.blocks(genotypes, len, "Counting")) == [50]
    os.replace("new.bed", "x.bed")
    with pytest.raises(PopstructError, match=r"x\.bed was changed"):
        list(engine.blocks(genotypes, len, "Counting"))


def test_work_does_not_wait_for_workers_that_cannot_return(client):
    def give_up():
        raise PopstructError("no worker is left")

    threading.Timer(0.2, client.cluster.scale, [0]).start()
    with pytest.raises(PopstructError, match="no worker is left"):
        list(Cluster(client, Journal(), give_up).map(time.sleep, [1] * 60))


@pytest.mark.parametrize(
    "scripts",
    [
        {"sbatch": RUN_HERE},
        {"sbatch": "echo Submitted batch job 7", "squeue": "[ -e asked ] && rm asked || { touch asked; echo 7; }"},
        {"sbatch": "echo Submitted batch job 7", "squeue": "echo 'error: Invalid job id specified' >&2; exit 1"},
    ],
)
def test_workers_that_die_at_the_start_end_the_run(scripts):
    environment = stand_in_slurm(**scripts) | {"DASK_JOBQUEUE__SLURM__PYTHON": shutil.which("false")}
    assert "every Slurm job of this run has ended" in refusal("pca", "--bfile", COHORT, "--slurm", 2, env=environment)
