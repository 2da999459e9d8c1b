"""The sign-flip test against plain float64 matrices and known truths. tests/calibration has the long study."""

import json
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from popstruct_cli.methods.counting import signflip_null
from popstruct_cli.methods.counting.signflip import Null
from popstruct_cli.methods.counting.signflip_null import LARGEST_UNCUT, Flips, Replicates, block_edges
from popstruct_cli.methods.counting.tracy_widom import tracy_widom_test
from popstruct_cli.methods.factors.fit import fit_factors
from popstruct_cli.methods.factors.whitened import Whitened
from popstruct_cli.methods.pca.components import covariance_of
from popstruct_cli.methods.pca.streamed_covariance import StreamedCovariance
from popstruct_cli.pipeline.counting import signflip_test
from popstruct_cli.simulate.admixed import Admixed
from popstruct_cli.simulate.unlinked import Snps
from tests.calibration.artefacts import homozygous
from tests.calibration.coalescent import Pool, new_engine
from tests.planted import with_inversion
from tests.support import (
    COHORT,
    genotypes_of,
    popstruct,
    random_copies,
    read_table,
    reference_z,
    refusal,
    write_fileset,
)


def covariance_on(copies, n_contigs=22, engine=None, **options):
    contig = np.arange(len(copies)) * min(n_contigs, len(copies)) // len(copies)
    return covariance_of(genotypes_of(copies, contig), engine or new_engine(), **options)


def count_of(copies, n_contigs=22, **options):
    """At an alpha that makes one PC too many unlikely."""
    return signflip_test(covariance_on(copies, n_contigs, **options), 0.002).count


def plain_top_eigenvalues(z, edges, whitened, removed, bits):
    """Every flipped matrix formed and decomposed."""
    m, n_variants = z.shape
    projector = np.eye(m) - removed @ removed.T
    residual = projector @ (whitened.scale[:, None] * z)
    noise = projector @ np.diag(whitened.noise / whitened.level) @ projector
    blocks = [(residual[:, a:b] @ residual[:, a:b].T - (b - a) * noise) / n_variants for a, b in pairwise(edges)]
    signs = (1 - 2.0 * np.unpackbits(bits, axis=2)) / np.sqrt(projector.diagonal())[:, None]
    flipped = [
        sum(np.outer(sign, sign) * block for sign, block in zip(signs[..., lane], blocks, strict=True))
        for lane in range(1, 16)
    ]
    return [np.linalg.eigvalsh(projector @ matrix @ projector)[-1] for matrix in (sum(blocks), *flipped)]


@pytest.mark.parametrize(
    ("most_held", "many_calls"), [(0, 0), (0, 10**8), (1000, 10**8)], ids=["passes", "held calls", "block matrices"]
)
@pytest.mark.parametrize("n_contigs", [1, 7])
def test_replicates_equal_plain_flipped_matrices(engine, monkeypatch, most_held, many_calls, n_contigs):
    monkeypatch.setattr(signflip_null, "MANY_CALLS", many_calls)
    monkeypatch.setattr(signflip_null, "MAX_HELD_SAMPLES", most_held)
    copies = random_copies(9000, [30, 15, 8], fst=0.02, missing=0.03)
    covariance = covariance_on(copies, n_contigs, engine)
    replicates, factors = Replicates(covariance.data), fit_factors(Whitened.start(covariance))
    whitened, removed = factors.whitened, np.hstack([factors.whitened.mean, factors.axes[:, :1]])
    bits = Flips.draw(replicates.n_blocks, 16, whitened, removed, np.random.default_rng(5)).bits
    [found] = replicates.top_eigenvalues(whitened, removed, np.random.default_rng(5), [45])
    expected = plain_top_eigenvalues(reference_z(copies), replicates.edges, whitened, removed, bits)
    assert found == pytest.approx(expected, 1e-4)


def test_p_values_from_few_replicates_are_uniform():
    # A gamma distribution of this shape has the skewness of Tracy-Widom's.
    draws = np.random.default_rng(0).gamma(46.4, size=(1000, 16))
    p = np.array([Null(row[1:], 32).p_value(row[0]) for row in draws])
    for level in 0.01, 0.05, 0.3:
        assert (p < level).mean() == pytest.approx(level, abs=3 * np.sqrt(level / len(p)))


@given(st.lists(st.integers(1, 300), min_size=1, max_size=60))
def test_blocks_cover_the_variants_and_cut_only_a_dominant_contig(lengths):
    total = sum(lengths)
    edges = block_edges(np.repeat(np.arange(len(lengths))[::-1], lengths))
    assert (edges[0], edges[-1]) == (0, total) and (np.diff(edges) > 0).all()
    assert min(2, total) <= len(edges) - 1 <= 24
    assert set(edges[1:]) <= set(np.cumsum(lengths)) or max(lengths) > LARGEST_UNCUT * total


@pytest.mark.parametrize("n_contigs", [1, 2, 5, 22, 2500])
def test_counts_populations_on_any_number_of_contigs(n_contigs):
    assert count_of(random_copies(3000, [40, 25, 15], fst=0.04, seed=n_contigs), n_contigs) == 2


@pytest.mark.parametrize(
    ("n_variants", "sizes", "fst"),
    [(40, [100, 100], 0.2), (100, [60] * 4, 0.3), (50_000, [3, 5, 12], 0.3), (3000, [8] * 15, 0.1)],
)
def test_counts_populations_at_any_shape(n_variants, sizes, fst):
    assert count_of(random_copies(n_variants, sizes, fst)) == len(sizes) - 1


def test_finds_structure_far_weaker_than_shriners_test_can():
    covariance = covariance_on(random_copies(10_000, [100, 100], fst=0.0015))
    assert (signflip_test(covariance, 0.002).count, tracy_widom_test(covariance, "shriner").count) == (1, 0)


def test_finds_an_admixture_axis_that_unequal_noise_hides_from_pca():
    covariance = covariance_of(Admixed(240, (1, 0.1), Snps(20_000)).genotypes(3), new_engine())
    test = signflip_test(covariance, 0.002)
    assert test.count == 2
    assert test.table()["axis_share"][0] > 0.95 and test.table()["axis_share"][1] < 0.5


@pytest.mark.parametrize(("n_chromosomes", "in_order"), [(1, True), (8, True), (8, False)])
def test_ld_is_not_structure(n_chromosomes, in_order):
    pool, random = Pool(8, 1, 300, (50,), seed=0), np.random.default_rng(0)
    datasets = [pool.dataset(n_chromosomes, random).genotypes for _ in range(30)]
    if not in_order:
        orders = (random.permutation(each.n_variants) for each in datasets)
        datasets = [replace(each.take_variants(next(orders)), variants=each.variants) for each in datasets]
    assert sum(signflip_test(covariance_of(each, new_engine())).count > 0 for each in datasets) <= 5
    # The LD is strong enough to matter: it takes the top eigenvalue far past the edge for independent variants.
    covariance = covariance_of(datasets[0], new_engine())
    edge = covariance.diagonal.mean() * (1 + np.sqrt(covariance.size / covariance.n_variants)) ** 2
    assert covariance.top(1).values[0] > 1.2 * edge


def test_pseudo_haploid_samples_are_not_structure():
    copies = random_copies(4000, 100)
    random = np.random.default_rng(0)
    copies = homozygous(copies, random, random.random(copies.shape[1]) < 0.25)
    assert count_of(copies) == 0


@pytest.mark.parametrize("shared", [0.5, 1], ids=["relatives", "duplicates"])
def test_a_few_close_pairs_make_no_axis_and_hide_none(shared):
    copies = random_copies(4000, [50, 50], fst=0.05)
    same = np.random.default_rng(0).random((4000, 6)) < shared
    copies[:, 1:12:2] = np.where(same, copies[:, :12:2], copies[:, 1:12:2])
    assert count_of(copies) == 1


def test_solvers_agree():
    copies = random_copies(2000, [120, 100, 60], fst=0.02, missing=0.02)
    held, streamed = (signflip_test(covariance_on(copies, solver=solver)) for solver in ("exact", "iterative"))
    assert held.count == streamed.count >= 2
    assert np.log(streamed.table()["p_value"]) == pytest.approx(np.log(held.table()["p_value"]), abs=0.01)


def test_warns_when_the_solver_cannot_go_on(monkeypatch):
    monkeypatch.setattr(StreamedCovariance, "most_pairs", 3)
    covariance = covariance_on(random_copies(1500, [100] * 5, fst=0.1), solver="iterative")
    test = signflip_test(covariance)
    assert test.count == 2 and not test.settled
    assert "there may be more" in covariance.engine.journal.warnings[0]


@pytest.mark.filterwarnings("error")
@given(st.integers(3, 9), st.integers(2, 12), st.integers(0, 99))
def test_tiny_inputs_give_a_whole_table(n_samples, n_variants, seed):
    copies = random_copies(n_variants, n_samples, seed=seed)
    copies[:2, :3] = [[0, 1, 2], [2, 0, 2]]
    test = signflip_test(covariance_on(copies))
    assert {len(column) for column in test.table().values()} == {test.count + 1}
    assert (test.table()["p_value"][:-1] < 0.05).all() and not test.table()["p_value"][-1] < 0.05


def test_command():
    done = popstruct("signflip", "--bfile", COHORT, "--threads", 1)
    table = read_table(done.stdout)
    assert list(table) == ["pc", "eigenvalue", "p_value", "significant", "axis_share"]
    assert table["significant"].tolist() == [1, 1, 0] and "2 significant PCs" in done.stderr
    eigenvalues = read_table(popstruct("pca", "--bfile", COHORT).stdout)["eigenvalue"]
    assert table["eigenvalue"] == pytest.approx(eigenvalues[:3])
    popstruct("signflip", "--bfile", COHORT, "--threads", 2, "--out", "again")
    assert read_table("again.signflip.tsv")["p_value"] == pytest.approx(table["p_value"], rel=1e-3)
    assert json.loads(Path("again.signflip.json").read_text())["pcs"] == 2


def test_command_refuses_two_samples():
    assert "at least 3 distinct samples" in refusal("signflip", "--bfile", write_fileset("two", random_copies(300, 2)))


@pytest.mark.parametrize("fst", [0, 0.008, 0.02, 0.06])
@pytest.mark.parametrize("seed", [0, 1])
def test_an_inversion_is_not_counted_and_hides_no_real_axis(fst, seed):
    random = np.random.default_rng(seed)
    copies = with_inversion(random_copies(4400, [100, 100], fst, seed=seed), slice(410, 560), random)
    covariance = covariance_on(copies)
    test, vectors = signflip_test(covariance), covariance.top(2).vectors
    follows_populations = abs(vectors[:100].sum(axis=0) - vectors[100:].sum(axis=0)) > 10
    assert follows_populations.sum() == (fst > 0)
    assert set(np.flatnonzero(follows_populations) + 1) <= set(test.real)
    # Two axes with nearly the same eigenvalue mix, and then both PCs hold some of the real one.
    tied = test.eigenvalues[0] < 1.15 * test.eigenvalues[1] if fst else False
    assert test.count == (fst > 0) or (tied and test.count == 2)
    assert any("is not counted, as it is made by 3:" in each for each in covariance.engine.journal.warnings)


def test_a_few_nearly_empty_samples_make_no_axis():
    for seed in range(6):
        copies = random_copies(8000, 150, seed=seed)
        copies[:, :2][np.random.default_rng(seed).random((8000, 2)) < 0.98] = -1
        assert count_of(copies) == 0
