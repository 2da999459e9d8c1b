"""`admix` against the proportions and frequencies that made the genotypes."""

import re
from pathlib import Path

import numpy as np
import pytest

from popstruct_cli.methods.popgen.simplex import _misfit, fit_simplex
from tests.mixtures import dirichlet, in_groups, matching, mixed_copies, rms_error
from tests.support import COHORT, popstruct, read_table, refusal, write_fileset
from tests.uncertain import sequenced, write_beagle


def write(copies, **properties):
    chromosome = (1 + np.arange(len(copies)) * 20 // len(copies)).astype(str)
    return write_fileset("x", copies, chromosome=chromosome, **properties)


def proportions(table):
    return np.column_stack([column for name, column in table.items() if name[0] == "A"])


def test_the_gradient_is_that_of_the_likelihood():
    random = np.random.default_rng(0)
    arguments = dirichlet(50, 4, 0.3), random.normal(0, 0.05, (3, 4)), random.uniform(0.5, 2, 50), 0.1
    at = random.normal(0, 0.3, 17)
    steps = [_misfit(at + step, *arguments)[0] - _misfit(at - step, *arguments)[0] for step in 1e-6 * np.eye(17)]
    assert _misfit(at, *arguments)[1] == pytest.approx(np.array(steps) / 2e-6, abs=1e-6)


def test_corners_are_found_where_no_sample_is_unmixed():
    truth = dirichlet(3000, 3, 1)
    truth, corners = truth[truth.max(axis=1) < 0.75], np.array([[0, 0], [100, 0], [30, 60]])
    points = truth @ corners + np.random.default_rng(1).normal(size=(len(truth), 2))
    simplex = fit_simplex(points, np.ones(len(points)))
    found = np.linalg.inv(np.vstack([simplex.slopes, simplex.offsets]))[:, :-1]
    assert np.linalg.norm(found[:, None] - corners, axis=2).min(axis=0).max() < 3


def test_one_slightly_mixed_sample_keeps_its_share_among_unmixed_ones():
    truth = np.vstack([in_groups([500, 500]), [0.05, 0.95]])
    points = 100 * truth[:, :1] + np.append(np.random.default_rng(2).normal(size=1000), 0)[:, None]
    shares = fit_simplex(points, np.ones(1001)).proportions(points, np.ones(1001))
    assert shares[-1].min() == pytest.approx(0.05, abs=0.01)


def test_k_and_proportions_of_unequal_groups_with_missing_calls_and_a_duplicate():
    truth = np.vstack([in_groups([150, 40, 12]), dirichlet(20, 3, 1)])
    copies, frequencies = mixed_copies(truth, 5000, missing=0.1)
    copies[:, 1], copies[:, 2], copies[7] = copies[:, 0], -1, 2
    done = popstruct("admix", "--bfile", write(copies), "--k", 3, "--out", "given")
    assert "Set aside 1 sample, to be projected: close kin" in done.stderr
    assert "residuals" not in popstruct("admix", "--bfile", "x", "--out", "o").stderr
    table, placed = read_table("o.admix.tsv"), np.arange(len(truth)) != 2
    found = proportions(table)
    assert list(table)[:5] == ["FID", "IID", "A1", "A2", "A3"]
    assert np.isnan(found[2]).all()
    assert np.sqrt(np.mean((found - truth)[placed] ** 2)) < 0.025  # and so the largest comes first
    assert found[placed].sum(axis=1) == pytest.approx(1)
    assert np.genfromtxt("o.Q") == pytest.approx(found, abs=1e-6, nan_ok=True)
    assert Path("given.Q").read_text() == Path("o.Q").read_text()
    frequencies[7] = 1
    errors = np.loadtxt("o.P") - frequencies
    # A frequency from n samples has a standard error of at most √(0.25 / 2n).
    assert (np.sqrt(np.mean(errors**2, axis=0)) < np.sqrt(0.25 / 2 / np.array([150, 40, 12]))).all()


def test_a_range_keeps_its_colours_and_names_the_group_that_a_small_k_misses():
    truth = in_groups([60, 50, 40, 15])
    labels = np.array(list("ABCD"))[truth.argmax(axis=1)]
    write(mixed_copies(truth, 3000, seed=1)[0], fid=labels)
    assert "beyond K = 4 divide noise" in popstruct("admix", "--bfile", "x", "--k", "1-5", "--out", "o").stderr
    table, three, four = read_table("o.admix.tsv"), np.loadtxt("o.3.Q"), np.loadtxt("o.4.Q")
    assert rms_error(four, truth) < 0.02
    assert proportions(table)[table["k"] == 4, :4] == pytest.approx(four, abs=1e-6)
    assert (three[:150].argmax(axis=1) == four[:150].argmax(axis=1)).all()
    assert matching(four, truth)[3] == 3
    # An ancestry too many divides one, and blurs none of the others.
    assert (np.abs(np.loadtxt("o.5.Q")[:, :4] - four).max(axis=0) < 1e-5).sum() == 3
    done = popstruct("admix", "--bfile", "x", "--k", 3)
    assert re.search(r"single out \d+ samples \(15 of D.*; the data support K = 4", done.stderr)
    misfit = read_table(done.stdout)["misfit"]
    assert misfit[150:].min() > 3 * misfit[:150].max()
    drawn = popstruct("plot", "o", "--format", "svg").stdout.decode()
    assert all(f">{text}<" in drawn for text in ("K = 1", "K = 5", "A5", "D", "Samples (165)"))


def test_likelihoods_of_uneven_depth():
    truth, random = np.vstack([in_groups([40, 30, 20]), dirichlet(10, 3, 1)]), np.random.default_rng(0)
    copies, frequencies = mixed_copies(truth, 5000)
    write_beagle("x.beagle", sequenced(copies, random.uniform(0.5, 4, len(truth)), random))
    popstruct("admix", "--beagle", "x.beagle", "--out", "o")
    assert rms_error(np.loadtxt("o.Q"), truth) < 0.04
    # Posterior means are drawn towards the cohort's frequency, and the ancestries' differences must not be.
    differences = [each[:, 0] - each[:, 1] for each in (frequencies, np.loadtxt("o.P"))]
    assert abs(np.polyfit(*differences, 1)[0]) == pytest.approx(1, abs=0.1)


def test_a_gradient_is_named():
    random = np.random.default_rng(3)
    frequency = np.clip(0.5 + np.cumsum(random.normal(0, 0.025, (4000, 120)), axis=1), 0.02, 0.98)
    assert "PC1 is a gradient" in popstruct("admix", "--bfile", write(random.binomial(2, frequency))).stderr


def test_one_population_has_one_ancestry():
    table = read_table(popstruct("admix", "--bfile", write(mixed_copies(in_groups([40]), 1000)[0])).stdout)
    assert proportions(table).tolist() == [[1]] * 40


@pytest.mark.parametrize("k", ["0", "5-2", "two", "2-"])
def test_a_k_that_makes_no_sense(k):
    assert "--k takes a number" in refusal("admix", "--bfile", COHORT, "--k", k, "--out", "o", status=2)


def test_more_ancestries_than_samples():
    write(mixed_copies(in_groups([6]), 500)[0])
    assert "--k 9 needs 8 PCs" in refusal("admix", "--bfile", "x", "--k", 9, "--out", "o")


def test_the_report_has_the_bars():
    popstruct("run", "--bfile", COHORT, "--tests", "signflip", "--out", "o")
    page = Path("o.report.html").read_text()
    assert "proportions of 3 ancestries" in page
    assert ">Ancestry proportion<" in page
