from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from popstruct_cli.core.calls import COPIES_BY_CODE, Block
from popstruct_cli.core.journal import Journal
from popstruct_cli.core.text import TextColumn
from popstruct_cli.engine.resources import Resources
from popstruct_cli.kernels.genotype.calls import pack
from popstruct_cli.kernels.genotype.group_counts import SampleGroups
from popstruct_cli.methods.genome.genome_blocks import MAX_BLOCKS, genome_blocks
from popstruct_cli.methods.popgen.fst import pairwise_fst
from tests.support import COHORT, genotypes_of, peer, popstruct, random_copies, read_table, refusal, write_fileset


def labels(sizes):
    return np.repeat([f"P{number + 1}" for number in range(len(sizes))], sizes)


def hudson_terms(first, second):
    """Per variant, as in Bhatia et al. 2013."""
    (p, n), (q, m) = [
        (np.maximum(each, 0).sum(axis=1) / np.maximum(2 * (each >= 0).sum(axis=1), 1), 2 * (each >= 0).sum(axis=1))
        for each in (first, second)
    ]
    usable = (n > 1) & (m > 1)
    numerator = (p - q) ** 2 - p * (1 - p) / (n - 1) - q * (1 - q) / (m - 1)
    return usable * numerator, usable * (p * (1 - q) + q * (1 - p))


@given(st.integers(1, 150), st.integers(1, 40), st.integers(0, 2**32))
def test_group_counts_equal_numpy(n_samples, n_groups, seed):
    random = np.random.default_rng(seed)
    copies, group = random.integers(-1, 3, (7, n_samples), np.int8), random.integers(-1, n_groups, n_samples)
    expected = np.stack(
        [(copies == value) @ np.equal.outer(group, range(n_groups)).astype(int) for value in COPIES_BY_CODE], 1
    )
    assert np.array_equal(SampleGroups.of(group, n_groups).count_codes(Block(pack(copies), n_samples, 0)), expected)


@pytest.mark.parametrize(("estimator", "expected"), [("wright", 3 / 5), ("hudson", 1 / 2)])
def test_three_haploid_snps_by_hand(engine, estimator, expected):
    copies = 2 * np.array([[1, 1, 0, 0], [1, 0, 0, 0], [1, 1, 1, 0]], np.int8)
    found = pairwise_fst(genotypes_of(copies, population=list("AABB")), engine, estimator, ploidy=1)
    assert found.table()["fst"] == pytest.approx([expected], abs=1e-12)


def test_estimate_and_weighted_jackknife_equal_their_definitions(engine):
    sizes, lengths = (2, 9, 14), np.arange(20, 50)
    order = np.random.default_rng(0).permutation(sum(sizes))
    copies, population = random_copies(lengths.sum(), sizes, 0.1, 0.3)[:, order], labels(sizes)[order]
    contig = np.repeat(np.arange(22), np.append(lengths[:21], lengths[21:].sum()))
    position = np.repeat(np.maximum(np.arange(30) - 21, 0), lengths) * 10**7
    table = pairwise_fst(genotypes_of(copies, contig, position, population), engine).table()
    varies = (copies > 0).any(axis=1) & ((copies >= 0) & (copies < 2)).any(axis=1)
    block = np.repeat(np.arange(30), lengths)
    h = varies.sum() / np.bincount(block, varies)
    for row, pair in enumerate(combinations(["P1", "P2", "P3"], 2)):
        top, bottom = (
            np.bincount(block, each) for each in hudson_terms(*(copies[:, population == name] for name in pair))
        )
        fst, without = top.sum() / bottom.sum(), (top.sum() - top) / (bottom.sum() - bottom)
        centre = (fst - without).sum() + (without / h).sum()
        se = np.sqrt(np.mean((h * fst - (h - 1) * without - centre) ** 2 / (h - 1)))
        assert (table["pop1"][row], table["pop2"][row]) == pair
        assert [table[name][row] for name in ("fst", "fst_jackknife", "se")] == pytest.approx([fst, centre, se], 1e-9)


def test_wright_is_the_share_of_variance_between_the_samples(engine):
    copies = random_copies(500, (30, 8), 0.1)
    p, pooled = (copies[:, :30].mean(axis=1) / 2, copies[:, 30:].mean(axis=1) / 2), copies.mean(axis=1) / 2
    expected = (30 * 8 / 38**2 * (p[0] - p[1]) ** 2).sum() / (pooled * (1 - pooled)).sum()
    found = pairwise_fst(genotypes_of(copies, population=labels((30, 8))), engine, "wright")
    assert found.table()["fst"] == pytest.approx([expected], 1e-10)


def test_hapmap3_equals_smartpca(hapmap3):
    panel = read_table(hapmap3 / "populations.tsv")
    Path("h.ind").write_text(
        "".join(f"{iid} U {label}\n" for iid, label in zip(panel["IID"], panel["population"], strict=True))
    )
    Path("par").write_text(
        f"genotypename: {hapmap3}/hapmap3.bed\nsnpname: {hapmap3}/hapmap3.bim\nindivname: h.ind\nfstonly: YES\n"
        "numoutlieriter: 0\nfstdetailsname: details\nfsthiprecision: YES\n"
    )
    # Debian puts a wrapper of the same name on PATH.
    peer("smartpca", "-p", "par")
    rows = [line.split() for line in Path("details").read_text().splitlines() if line.startswith("F_st")]
    theirs = {frozenset(row[1:3]): list(map(float, row[3:6])) for row in rows}
    ours = read_table(popstruct("fst", "--bfile", hapmap3 / "hapmap3", "--pops", hapmap3 / "populations.tsv").stdout)
    assert len(ours["fst"]) == len(theirs) == 55
    expected = [theirs[frozenset(pair)] for pair in zip(ours["pop1"], ours["pop2"], strict=True)]
    assert np.column_stack([ours["fst"], ours["fst_jackknife"], ours["se"]]) == pytest.approx(
        np.array(expected), abs=1e-9
    )


def test_pseudo_haploid_samples_do_not_raise_the_estimate(engine):
    copies = random_copies(100000, (6, 6), 0.05, 0.3)
    drawn = np.where(copies == 1, 2 * np.random.default_rng(1).integers(2, size=copies.shape), copies)
    copies[:, 3:] = drawn[:, 3:]
    genotypes = genotypes_of(copies, population=labels((6, 6)))
    assert pairwise_fst(genotypes, engine).table()["fst"] == pytest.approx([0.05], abs=0.006)
    assert pairwise_fst(genotypes, engine, ploidy=2).table()["fst"] > 0.1


def test_two_passes_on_one_thread_give_the_same(engine, monkeypatch):
    genotypes = genotypes_of(
        random_copies(3000, [2] * 120, 0.05, 0.05), position=np.arange(3000) * 10**5, population=labels([2] * 120)
    )
    roomy = pairwise_fst(genotypes, engine).table()
    monkeypatch.setattr(Resources, "free", lambda self: 4 * 2**20)
    engine.resources = Resources(1, 2**30)
    tight = pairwise_fst(genotypes, engine).table()
    assert len(tight["fst"]) == 120 * 119 // 2
    assert np.allclose(tight["fst"], roomy["fst"], atol=1e-12) and np.allclose(tight["se"], roomy["se"], atol=1e-12)


LAYOUTS = {
    "chromosome 0": {"chromosome": ["0"] * 4000, "bp_position": [0] * 4000},
    "scaffolds": {"chromosome": [f"scaffold_{index // 2}" for index in range(4000)]},
    "short region": {},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_errors_are_right_without_chromosomes(layout):
    copies = random_copies(4000, (20, 20), 0.05)
    table = read_table(
        popstruct("fst", "--bfile", write_fileset("x", copies, fid=labels((20, 20)), **LAYOUTS[layout])).stdout
    )
    top, bottom = hudson_terms(copies[:, :20], copies[:, 20:])
    assert table["fst"] == pytest.approx([top.sum() / bottom.sum()], 1e-8)
    assert table["se"] == pytest.approx([np.linalg.norm(top - table["fst"] * bottom) / bottom.sum()], 0.35)


@pytest.mark.parametrize(("per_variant", "size"), [(0, 50), (0.25, 20), (0.0025, 20)])
def test_blocks_follow_a_map_in_either_unit_or_the_positions(per_variant, size):
    variants = genotypes_of(np.zeros((1000, 1), np.int8), position=np.arange(1000) * 10**5).variants
    mapped = variants.changed(centimorgans=TextColumn.of(f"{per_variant * index:.4f}" for index in range(1000)))
    assert genome_blocks(mapped, Journal()).tolist() == list(range(0, 1001, size))


def test_many_scaffolds_are_joined_whole():
    bounds = genome_blocks(genotypes_of(np.zeros((15000, 1), np.int8), np.arange(15000) // 3).variants, Journal())
    assert len(bounds) == MAX_BLOCKS + 1 and not (bounds % 3).any()


def test_a_pair_with_no_shared_calls_is_na_and_said_so():
    copies = random_copies(400, (5, 5, 5), 0.05)
    copies[:200, :5] = copies[200:, 5:10] = -1
    done = popstruct("fst", "--bfile", write_fileset("x", copies, fid=labels((5, 5, 5))))
    assert np.isnan(read_table(done.stdout)["fst"]).tolist() == [True, False, False]
    assert "P1–P2" in done.stderr


def test_refusals_name_the_cause():
    assert "--pops" in refusal("fst", "--bfile", write_fileset("x", random_copies(50, 10)))
    Path("one").write_text("POP1_1 A\nPOP1_2 A\n")
    assert "two populations" in refusal("fst", "--bfile", COHORT, "--pops", "one")
