"""The kernels of LD pruning against plain NumPy."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from popstruct_cli.kernels.genotype import linkage
from popstruct_cli.kernels.genotype.calls import pack
from popstruct_cli.kernels.genotype.linkage_screen import prune_screened
from popstruct_cli.kernels.genotype.sparse_linkage_screen import prune_sparse
from popstruct_cli.methods.ld.pruning import PruneSettings
from popstruct_cli.methods.ld.windows import CountWindow
from tests.pruning_support import linked_copies, linked_pairs, reference_chromosome

SEEDS = st.integers(0, 2**32)
THRESHOLDS = st.sampled_from([0.01, 0.1, 0.2, 0.25, 0.5, 0.99])


def planes_of(copies):
    planes = np.empty((len(copies), 3, linkage.plane_words(copies.shape[1])), np.int64)
    tallies = np.empty((len(copies), 3), np.int64)
    linkage.split_planes(pack(copies), copies.shape[1], planes, tallies)
    return planes, tallies


def pairs_of(copies, settings):
    (planes, tallies), (count, n_samples) = planes_of(copies), copies.shape
    reach = settings.window.reach(np.arange(count), np.arange(count) == 0)
    opens, kept = np.diff(reach, prepend=-1) != 0, linkage.varies(tallies, n_samples)
    rule = settings.r2, 0.0, np.empty((count, 0), np.float32), settings.order
    return linkage.WindowPairs.of(planes, tallies, n_samples, *rule, reach, opens, kept, 0)


def screened_pairs(copies, r2, screen=prune_screened):
    """A matrix: which pairs (earlier, later) the screen leaves to the exact test, in one window."""
    pairs = pairs_of(copies, PruneSettings(CountWindow(len(copies)), r2, 1))
    screen(pairs, 0)
    bits = np.unpackbits(pairs.candidates.view(np.uint8), axis=1, bitorder="little")
    return np.array([np.roll(row, variant // 64 * 64)[: len(copies)] for variant, row in enumerate(bits)], bool)


def assert_no_link_is_missed(copies, r2):
    for screen in prune_screened, prune_sparse:
        assert not (np.triu(linked_pairs(copies, r2), 1) & ~screened_pairs(copies, r2, screen)).any()


@given(st.integers(1, 600), SEEDS)
@example(2, 13)  # equal frequencies, where allele 2 counts as minor
def test_planes_hold_the_minor_allele_and_the_missing_calls(n_samples, seed):
    copies = linked_copies(12, n_samples, 0.2, seed)
    flipped = ((copies == 0).sum(axis=1) <= (copies == 2).sum(axis=1))[:, None] & (copies >= 0)
    minor = np.where(flipped, 2 - copies, copies)
    expected = np.stack([minor > 0, minor == 2, minor < 0], axis=1)
    planes, tallies = planes_of(copies)
    bits = np.unpackbits(planes.view(np.uint8), axis=2, bitorder="little")
    sample = np.arange(n_samples)
    assert (bits[:, :, sample // 256 * 256 + sample % 128 * 2 + sample // 128 % 2] == expected).all()
    assert (bits.sum(axis=2) == tallies).all() and (tallies == expected.sum(axis=2)).all()
    assert linkage.varies(tallies, n_samples).tolist() == [len(set(row[row >= 0])) > 1 for row in copies]


@given(st.integers(2, 300), st.sampled_from([0, 0.01, 0.1, 0.45]), THRESHOLDS, SEEDS)
def test_the_screen_passes_every_linked_pair(n_samples, missing, r2, seed):
    copies = linked_copies(300, n_samples, missing, seed)
    assert_no_link_is_missed(copies, r2)


@given(st.integers(3, 40), THRESHOLDS, SEEDS)
def test_the_screen_holds_when_missing_calls_follow_genotypes(n_samples, r2, seed):
    random = np.random.default_rng(seed)
    copies = linked_copies(400, n_samples, 0, seed)
    partners = copies[np.maximum(np.arange(400) - random.integers(1, 3, 400), 0)]
    copies[(partners == random.integers(0, 3, (400, 1))) & (random.random(copies.shape) < random.random((400, 1)))] = -1
    assert_no_link_is_missed(copies, r2)
    settings = PruneSettings(CountWindow(4), r2, 2)
    linkage.prune_directly(pairs := pairs_of(copies, settings), 0)
    assert (pairs.kept == reference_chromosome(copies, np.arange(400), settings)).all()


@pytest.mark.parametrize("n_samples", [200, 3072, 7001])
def test_without_missing_calls_the_screen_is_sharp(n_samples):
    copies = linked_copies(600, n_samples, 0, n_samples)
    copies[(copies == copies[:, :1]).all(axis=1)] = 0
    passed = screened_pairs(copies, 0.05)
    assert (passed >= np.triu(linked_pairs(copies, 0.05), 1)).all()
    assert (passed <= linked_pairs(copies, 0.049)).all()


@pytest.mark.parametrize(("screen", "missing"), [(prune_screened, 0.01), (prune_sparse, 0.3)])
def test_a_screen_proves_most_pairs_unlinked(screen, missing):
    copies = linked_copies(400, 2000, missing)
    assert 0 < screened_pairs(copies, 0.2, screen).sum() < 0.1 * 400 * 399 / 2


@given(st.sampled_from([5, 64, 333, 8200]), st.integers(2, 400), st.floats(0, 1), THRESHOLDS, st.integers(1, 2), SEEDS)
def test_all_kernels_follow_the_rules(n_samples, size, step_share, r2, order, seed):
    copies = linked_copies(700 if n_samples < 1000 else 60, n_samples, 0.03, seed)
    settings = PruneSettings(CountWindow(size, max(1, round(size * step_share))), r2, order)
    expected = reference_chromosome(copies, np.arange(len(copies)), settings)
    for prune in linkage.prune_directly, prune_screened, prune_sparse:
        pairs = pairs_of(copies, settings)
        prune(pairs, 0)
        assert (pairs.kept == expected).all()


@pytest.mark.parametrize("prune", [linkage.prune_directly, prune_screened, prune_sparse])
@pytest.mark.parametrize(("r2", "kept"), [(0.25, [True, True]), (0.249999, [True, False])])
def test_a_pair_exactly_at_the_threshold_stays_however_many_samples(prune, r2, kept):
    copies = np.tile(np.array([[0, 0, 0, 0, 2, 2, 2, 2], [0, 0, 0, 2, 0, 2, 2, 2]], np.int8), 62_500)
    pairs = pairs_of(copies, PruneSettings(CountWindow(2), r2, 2))
    prune(pairs, 0)
    assert pairs.kept.tolist() == kept
