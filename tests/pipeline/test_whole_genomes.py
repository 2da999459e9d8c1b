"""Inputs of many pages and parts, against the files read whole, and what their variants cost in memory."""

import re
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.regions import Region, Regions
from popstruct_cli.core.rows import PART
from popstruct_cli.core.text import TextColumn
from popstruct_cli.formats.genotypes.stream import stream_chunks
from popstruct_cli.formats.lists.list_names import ListNames
from popstruct_cli.methods.ld.pruning import PruneSettings, unlinked_variants
from popstruct_cli.methods.ld.windows import LengthWindow
from popstruct_cli.methods.pca.standardise import standardise
from popstruct_cli.methods.projection.matching import match_variants
from popstruct_cli.methods.qc.filters import FilterSettings, apply_filters
from popstruct_cli.pipeline.pca import PcaSettings, fit_pca
from popstruct_cli.pipeline.workflow import WorkflowSettings, analyse
from tests import whole_genome
from tests.format_support import listening_engine, read, read_piped
from tests.support import copies_of, popstruct, read_copies, read_table

N_SAMPLES, N_VARIANTS = 24, PART + 40_000
TIGHT = 2**29
"""So that no spool stays in memory."""


@pytest.fixture(autouse=True)
def no_cap_on_the_test_process(monkeypatch):
    monkeypatch.setattr("popstruct_cli.engine.resources.Resources.require", lambda *_, **__: None)


@pytest.fixture(scope="module")
def genome(tmp_path_factory):
    prefix = str(tmp_path_factory.mktemp("genome") / "x")
    whole_genome.write(prefix, N_SAMPLES, N_VARIANTS)
    return prefix, np.array(Path(f"{prefix}.bim").read_text().split(), object).reshape(-1, 6), read_copies(prefix)


@pytest.fixture(scope="module")
def long_genome(tmp_path_factory):
    prefix = str(tmp_path_factory.mktemp("genome") / "x")
    whole_genome.write(prefix, 4, 1_100_000)
    return prefix


def bim_of(variants):
    columns = variants.chromosome, variants.id, variants.centimorgans, variants.position.astype(str)
    return np.array([each.tolist() for each in (*columns, variants.allele1, variants.allele2)], object).T


def write_with(prefix, bim, rows=slice(None)):
    Path("y.fam").symlink_to(f"{prefix}.fam")
    raw = np.fromfile(f"{prefix}.bed", np.uint8)
    Path("y.bed").write_bytes(raw[:3].tobytes() + raw[3:].reshape(N_VARIANTS, -1)[rows].tobytes())
    Path("y.bim").write_text("".join(" ".join(row) + "\n" for row in bim[rows].tolist()))


@pytest.mark.parametrize("memory", [TIGHT, 2**33])
def test_any_choice_of_rows_has_its_lines_of_the_bim(genome, memory):
    prefix, bim, _ = genome
    variants, random = read(listening_engine(memory=memory), bfile=prefix).variants, np.random.default_rng(1)
    assert variants.store.spool.in_memory == (memory != TIGHT)
    for which in random.random(len(bim)) < 0.05, random.integers(len(bim), size=40), slice(20_000, 70_000), [7, 7, 9]:
        assert np.array_equal(bim_of(variants.take(which)), bim[which])


def test_filters_judge_every_part_and_the_pipe_carries_what_is_left(genome):
    prefix, bim, copies = genome
    engine, regions = listening_engine(memory=TIGHT), Regions("r", [Region("1", 5000, 90_000), Region("22", 1, 10**6)])
    settings = FilterSettings(exclude_range=regions, geno=0.01, maf=0.1)
    left = apply_filters(read(engine, bfile=prefix), settings, engine, 1)
    position, frequency = bim[:, 3].astype(int), copies.sum(axis=1) / (2 * N_SAMPLES)
    inside = (bim[:, 0] == "chr1") & (position >= 5000) & (position <= 90_000)
    inside |= (bim[:, 0] == "chr22") & (position <= 10**6)
    reason = np.select([inside, (copies < 0).any(axis=1), np.minimum(frequency, 1 - frequency) < 0.1], [0, 1, 2], 3)
    for number, variants in enumerate([*(each.removed for each in engine.journal.removals), left.variants]):
        assert np.array_equal(variants.index, np.flatnonzero(reason == number))
    piped = read_piped(b"".join(stream_chunks(left, engine)))
    assert np.array_equal(bim_of(piped.variants), bim[reason == 3])
    assert np.array_equal(copies_of(piped), copies[reason == 3])


def test_the_means_of_a_pca_are_those_of_the_variants_that_vary(genome):
    prefix, _, copies = genome
    called, engine = np.ma.masked_less(copies, 0), listening_engine()
    data, varies = standardise(read(engine, bfile=prefix), engine), called.min(axis=1) < called.max(axis=1)
    np.testing.assert_allclose(data.mean, called.mean(axis=1)[varies])
    assert np.array_equal(data.variant_counts.called, called.count(axis=1)[varies])


def test_two_variants_swapped_between_parts_are_put_back(genome):
    prefix, bim, copies = genome
    rows = np.arange(N_VARIANTS)
    rows[[PART - 2, PART - 1]] = PART - 1, PART - 2
    write_with(prefix, bim, rows)
    genotypes = read(listening_engine(memory=TIGHT), bfile="y")
    assert genotypes.variants.id.tolist() == bim[:, 1].tolist()
    assert np.array_equal(copies_of(genotypes), copies)


def test_a_fault_on_a_late_page_has_its_line(genome):
    prefix, bim = genome[0], genome[1].copy()
    bim[200_000, 3] = "x"
    write_with(prefix, bim)
    with pytest.raises(PopstructError, match="line 200001: the position x"):
        read(bfile="y")


def test_a_list_finds_an_id_that_is_repeated_far_away(genome):
    prefix, bim = genome[0], genome[1].copy()
    bim[-1, 1] = bim[1, 1]
    write_with(prefix, bim)
    variants = read(bfile="y").variants
    listed = b"".join(ListNames.of(variants.take(slice(3)), variants).chunks(np.ones(3, bool))).decode()
    assert listed.split() == [bim[0, 1], bim[1, 1].removeprefix("chr"), bim[2, 1]]
    Path("list").write_text(f"{bim[1, 1]}\n{bim[100_000, 1].removeprefix('chr')}\n")
    assert read(bfile="y", extract="list").variants.index.tolist() == [1, 100_000, N_VARIANTS - 1]


def test_a_dropped_variant_costs_a_few_bytes(genome, long_genome):
    def peak(prefix):
        engine = listening_engine(1, TIGHT)
        tracemalloc.start()
        try:
            apply_filters(read(engine, bfile=prefix), FilterSettings(snps_only=True, geno=0.01, maf=0.4), engine, 1)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(genome[0])  # which may compile
    assert peak(long_genome) - peak(genome[0]) < 5 * (1_100_000 - N_VARIANTS)


def test_a_pca_is_refused_only_for_the_variants_that_vary(long_genome):
    engine = listening_engine(1, TIGHT)
    genotypes = read(engine, bfile=long_genome).take_samples(np.array([0, 1]))
    engine.resources.enter(genotypes, engine.resources.free() - 40 * 2**20)  # all variants would take 53M
    first, second = read_copies(long_genome)[:, :2].T
    varying = ((first != second) & (first >= 0) & (second >= 0)).sum()
    assert fit_pca(genotypes, engine, PcaSettings(), 1).pca.data.shape[1] == varying
    engine.resources.enter(engine, 25 * 2**20)
    with pytest.raises(PopstructError, match="PCA of 2 samples and 1,100,000 variants needs"):
        fit_pca(genotypes, engine, PcaSettings(), 1)


def test_over_a_million_dropped_for_one_reason_are_named_only_on_request(long_genome):
    assert "--list-all" in popstruct("filter", "--bfile", long_genome, "--chr", 20, "--out", "o").stderr
    removed = read_table("o.removed.tsv")
    assert (removed["kind"].tolist(), removed["variant"].tolist()) == (["variants"], [1_050_000])
    popstruct("filter", "--bfile", long_genome, "--chr", 20, "--list-all", "--out", "o")
    assert Path("o.removed.tsv").read_bytes().count(b"\nvariant\t") == 1_050_000


def test_a_few_of_many_variants_are_matched_by_position_or_by_id(genome):
    genotypes, rows = read(bfile=genome[0]), np.arange(7, N_VARIANTS, 1000)
    model = genotypes.variants.take(rows)
    unnamed, moved = TextColumn.repeat(".", len(rows)), model.position + 10**9
    for changed in model.changed(id=unnamed), model.changed(position=moved):
        used = match_variants(changed, genotypes, False).used
        assert (used.model.tolist(), used.target.tolist()) == (list(range(len(rows))), rows.tolist())
    with pytest.raises(PopstructError, match="too little overlap: 0 of"):
        match = match_variants(model.changed(id=unnamed, position=moved), genotypes, False)
        match.record(genotypes, listening_engine().journal, False, False)


def test_pruning_a_chromosome_gives_what_it_gives_among_all(genome):
    engine, settings = listening_engine(), PruneSettings(LengthWindow(2000), 0.2, 2)
    genotypes, last = read(engine, bfile=genome[0]), genome[1][:, 0] == "chr22"
    kept = unlinked_variants(genotypes, settings, engine)
    assert 0 < kept[last].sum() < 0.95 * last.sum()
    assert np.array_equal(kept[last], unlinked_variants(genotypes.take_variants(last), settings, engine))


def test_the_amount_in_a_refusal_leaves_out_the_rare_variants(genome):
    def amount(maf):
        engine = listening_engine(1, 280 * 2**20)
        settings = WorkflowSettings(FilterSettings(maf=maf), None, None, True, PcaSettings(), 0.05, 1, ())
        with pytest.raises(PopstructError, match="the analysis of") as refusal:
            analyse(read(engine, bfile=genome[0]), settings, engine)
        return int(re.search(r"about (\d+)M", str(refusal.value))[1])

    assert amount(0.1) < amount(None) - 20
