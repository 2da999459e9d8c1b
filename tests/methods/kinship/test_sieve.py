"""The sieve against KING's estimate of every pair."""

import numpy as np
import pytest

from popstruct_cli.core.choices import THIRD_DEGREE
from popstruct_cli.core.rows import even_spans
from popstruct_cli.methods.kinship import sieve
from popstruct_cli.methods.kinship.king import pairs_above
from tests.support import genotypes_of

SAMPLES, VARIANTS = 600, 16_000


@pytest.fixture(autouse=True)
def _at_any_size(monkeypatch):
    monkeypatch.setattr(sieve, "MIN_SAMPLES", 0)
    monkeypatch.setattr(sieve, "BAND", 200)


def cohort(missing, n_variants=VARIANTS, kinship=(0.04, 0.09)):
    """Three populations, in which sample i is a relative of sample i + 300, by default at about the third degree."""
    random = np.random.default_rng(1)
    shared = random.uniform(0.05, 0.95, n_variants)
    frequencies = random.beta(6 * shared, 6 * (1 - shared), (3, n_variants))[np.tile(random.choice(3, 300), 2)]
    alleles = random.random((2, SAMPLES, n_variants), np.float32) < frequencies
    copied = random.random((300, n_variants)) < 4 * random.uniform(*kinship, (300, 1))
    alleles[0, 300:][copied] = alleles[0, :300][copied]
    copies = alleles.sum(axis=0, dtype=np.int8)
    copies[random.random(copies.shape, np.float32) < np.reshape(missing, (-1, 1))] = -1
    return genotypes_of(copies.T.copy())


@pytest.mark.parametrize("missing", [0, np.where(np.arange(SAMPLES) % 13, 0.01, 0.4)], ids=["complete", "uneven"])
def test_keeps_the_relatives_and_few_strangers(engine, missing):
    genotypes = cohort(missing)
    later, earlier, kinship = pairs_above(genotypes, THIRD_DEGREE, engine, 0)
    plan, bands = sieve.plan_sieve(genotypes, THIRD_DEGREE, engine, 0), even_spans(SAMPLES, 352)
    drawn = genotypes.take_variants(plan.draws).calls
    passed = np.concatenate(
        [plan.pairs_in(drawn, (bands[row], bands[column])) for row, column in [(0, 0), (1, 0), (1, 1)]]
    )
    kept = np.isin(later * SAMPLES + earlier, passed)
    assert len(kept) > 200
    assert kept.mean() > 0.99
    assert kept[kinship > 0.055].all()
    assert len(np.unique(passed)) == len(passed)
    well_called = np.broadcast_to(missing, SAMPLES) < 0.1
    one, other = np.divmod(passed, SAMPLES)
    strangers = well_called[one] & well_called[other] & (one - other != 300)
    assert strangers.sum() < 0.01 * well_called.sum() ** 2 / 2


@pytest.mark.parametrize("missing", [0, 0.2])
@pytest.mark.parametrize("n_variants", [400, 3000])
def test_on_few_variants_keeps_what_is_clear_of_chance(engine, monkeypatch, n_variants, missing):
    genotypes = cohort(missing, n_variants, kinship=(0.04, 0.25))
    assert sieve.plan_sieve(genotypes, THIRD_DEGREE, engine, 0)
    sieved = set(zip(*pairs_above(genotypes, THIRD_DEGREE, engine, proposing=True)[:2], strict=True))
    monkeypatch.setattr(sieve, "MIN_SAMPLES", SAMPLES + 1)
    every = set(zip(*pairs_above(genotypes, THIRD_DEGREE, engine, proposing=True)[:2], strict=True))
    assert len(every) > 10
    assert sieved == every


def test_is_not_used_where_many_calls_are_missing(engine):
    assert sieve.plan_sieve(cohort(0.2), THIRD_DEGREE, engine, 0) is None
