"""With a few dozen variants, the last eigenvalues within the rank must not pass for axes."""

import pytest

from popstruct_cli.methods.pca.components import covariance_of
from popstruct_cli.pipeline.counting import signflip_test
from tests.support import genotypes_of, random_copies


@pytest.mark.parametrize("n_variants", [20, 30, 40, 60, 80, 100, 170])
def test_three_populations_give_two_pcs(engine, n_variants):
    covariance = covariance_of(genotypes_of(random_copies(n_variants, [800, 700, 600], fst=0.2)), engine)
    assert signflip_test(covariance).count == 2
