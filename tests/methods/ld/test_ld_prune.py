"""ld-prune against PLINK, against the rules written out plainly, and as users run it."""

import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from popstruct_cli.cli.prune_options import PruneOptions
from popstruct_cli.core.errors import PopstructError, UsageError
from popstruct_cli.engine.passes import Engine
from popstruct_cli.engine.resources import Resources
from popstruct_cli.methods.genome.chromosomes import for_analysis
from popstruct_cli.methods.ld import pruning
from popstruct_cli.methods.ld.pruning import PruneSettings, unlinked_variants
from popstruct_cli.methods.ld.window_sweep import WindowSweep
from popstruct_cli.methods.ld.windows import CountWindow, LengthWindow
from popstruct_cli.simulate.cohort import Cohort
from tests.pruning_support import Panel, linked_copies
from tests.support import genotypes_of, peer, popstruct, read_copies, read_fileset, refusal, shell, write_fileset

GRID = [
    "2 1 0.2", "2 2 0.5", "10 3 0.1", "50 5 0.2", "50 50 0.8", "200 1 0.3", "300 200 0.05", "1000 50 0.02",
    "1000 50 0.2", "0.5kb 1 0.2", "3kb 1 0.5", "20kb 1 0.1", "200kb 1 0.2", "500kb 1 0.8",
]  # fmt: skip
PANEL = Panel.awkward([900, 1, 2, 351, 1300], 150, 0.03)
NAMES = np.array([f"v{index}" for index in range(len(PANEL.copies))])
USUAL = PruneOptions(r2=0.2).settings()


def prune(genotypes, settings, engine):
    genotypes = for_analysis(genotypes, engine)
    return engine.journal.keep_variants(genotypes, unlinked_variants(genotypes, settings, engine), settings.reason)


def settings_of(text, order):
    window, step, r2 = text.split()
    return PruneOptions(window, int(step), float(r2), order).settings()


def lines(path):
    return Path(path).read_text().split()


@pytest.fixture(scope="module", params=[0, 0.02, 0.2], ids="missing={}".format)
def panel_and_prefix(request, tmp_path_factory):
    panel = Panel.awkward([900, 1, 2, 351, 1300, 1], 150, request.param, seed=int(100 * request.param))
    return panel, str(panel.write(tmp_path_factory.mktemp("panel") / "panel"))


@pytest.mark.parametrize("text", GRID)
def test_order_1_equals_plink2(panel_and_prefix, text, engine):
    prefix = panel_and_prefix[1]
    old_order = ["--indep-order", 1] if "--indep-order" in peer("plink2", "--help") else []
    peer("plink2", "--bfile", prefix, "--indep-pairwise", *text.split(), *old_order, "--threads", 1, "--out", "theirs")
    ours = prune(read_fileset(prefix, engine), settings_of(text, 1), engine)
    assert ours.variants.id.tolist() == lines("theirs.prune.in")


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("text", GRID)
def test_both_orders_follow_the_rules(panel_and_prefix, text, order, engine):
    (panel, prefix), settings = panel_and_prefix, settings_of(text, order)
    assert (unlinked_variants(read_fileset(prefix, engine), settings, engine) == panel.reference(settings)).all()


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("text", ["50 5 0.05", "200kb 1 0.05", "5000kb 1 0.02", "1000 50 0.02"])
def test_hapmap3_equals_plink2(hapmap3, text, order, engine):
    prune(read_fileset(str(hapmap3 / "hapmap3"), engine), settings_of(text, order), engine)
    dropped = [name for removal in engine.journal.removals[1:] for name in removal.removed.id.tolist()]
    assert dropped == lines(hapmap3 / "prune" / f"order{order}_{text.replace(' 1 ', ' ').replace(' ', '_')}.prune.out")


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize(("n_samples", "guesses_hold"), [(1500, True), (30, False)])
def test_threads_share_one_chromosome(n_samples, guesses_hold, order, monkeypatch):
    """Among few samples chance links chain on without end, so that no run-up can guess what is kept."""
    copies, settings = linked_copies(6000, n_samples, 0.01), PruneSettings(CountWindow(120, 7), 0.4, order)
    if not guesses_hold:
        copies[:] = np.random.default_rng(0).integers(0, 3, n_samples)
    expected = unlinked_variants(genotypes_of(copies), settings, Engine(Resources(1, 2**33)))
    origins, advance = [], WindowSweep.advance
    monkeypatch.setattr(WindowSweep, "advance", lambda *given: origins.append(given[2]) or advance(*given))
    assert (unlinked_variants(genotypes_of(copies), settings, Engine(Resources(2, 2**33))) == expected).all()
    assert len(set(origins)) == 4
    assert (origins.count(0) == 1) == guesses_hold


@pytest.mark.parametrize("text", ["10 3 0.1", "300 200 0.05", "20kb 1 0.1", "200kb 1 0.2"])
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize(("block_size", "n_stretches"), [(16, 1), (100, 3), (1024, 40)])
def test_blocks_and_stretches_change_nothing(text, order, block_size, n_stretches, engine, monkeypatch):
    monkeypatch.setattr(pruning, "_fit_memory", lambda *_: (block_size, n_stretches))
    monkeypatch.setattr(pruning, "RUN_UP", 0)
    genotypes, settings = genotypes_of(PANEL.copies, PANEL.contig, PANEL.position), settings_of(text, order)
    assert (unlinked_variants(genotypes, settings, engine) == PANEL.reference(settings, nonfounders=True)).all()


def test_stretches_can_be_sent_to_workers(engine):
    class Pickling:
        sent = 0

        def slots(self):
            return ["worker"] * 3

        def map(self, task, items):
            self.sent += len(items)
            return (pickle.loads(pickle.dumps(task))(pickle.loads(pickle.dumps(item))) for item in items)

    genotypes = read_fileset(PANEL.write("panel"), engine)
    engine.cluster = Pickling()
    assert (unlinked_variants(genotypes, USUAL, engine) == PANEL.reference(USUAL)).all()
    assert engine.cluster.sent > 2


@pytest.mark.parametrize("window", [CountWindow(400, 50), LengthWindow(200_000)])
def test_a_chromosome_larger_than_memory(window, engine, monkeypatch):
    free, settings = 24 * 2**20, PruneSettings(window, 0.2, 2)
    cohort = engine.hold(Cohort(6000, 22_000, ld_block=20, missing=0.01).genotypes())
    cohort.variants.contig[:], cohort.variants.position[:] = 0, 5000 * np.arange(22_000)
    assert cohort.packed_bytes > free
    expected = unlinked_variants(cohort, settings, engine)
    monkeypatch.setattr(Resources, "free", lambda _: free)
    tracemalloc.start()
    try:
        assert (unlinked_variants(cohort, settings, engine) == expected).all()
        assert tracemalloc.get_traced_memory()[1] < free
    finally:
        tracemalloc.stop()
    with pytest.raises(PopstructError, match=r"a window of 20,000 variants needs .* --memory"):
        unlinked_variants(cohort, PruneSettings(CountWindow(20_000), 0.2, 2), engine)


def test_thousands_of_scaffolds(engine):
    panel = Panel.awkward([1, 3, 2, 1] * 600, 80, 0.02)
    genotypes = read_fileset(panel.write("rad", chromosome=[f"scaffold_{each}" for each in panel.contig]), engine)
    for settings in USUAL, settings_of("1000 50 0.2", 1):
        assert (unlinked_variants(genotypes, settings, engine) == panel.reference(settings)).all()


def test_files_stream_and_list_agree():
    PANEL.write("panel")
    kept = PANEL.reference(USUAL)
    done = popstruct("ld-prune", "--bfile", "panel", "--r2", 0.2, "--out", "pruned")
    assert not done.stdout and f"Kept {kept.sum():,} of 2,554 variants" in done.stderr
    assert (lines("pruned.prune.in"), lines("pruned.prune.out")) == (list(NAMES[kept]), list(NAMES[~kept]))
    assert np.array_equal(read_copies("pruned"), PANEL.copies[kept])
    shell("mkdir got; popstruct ld-prune --bfile panel --r2 0.2 | tar x -C got; cmp got/*.bed pruned.bed")
    listed = popstruct("ld-prune", "--bfile", "panel", "--r2", 0.2, "--list-only").stdout
    assert listed == Path("pruned.prune.in").read_bytes()


def test_list_only_writes_no_genotypes_and_nonfounders_counts_everybody():
    popstruct("ld-prune", "--bfile", PANEL.write("panel"), "--r2", 0.2, "--list-only", "--nonfounders", "--out", "all")
    assert {path.name for path in Path().glob("all.*")} == {"all.prune.in", "all.prune.out", "all.ld-prune.json"}
    assert lines("all.prune.in") == list(NAMES[PANEL.reference(USUAL, nonfounders=True)])
    assert lines("all.prune.in") != list(NAMES[PANEL.reference(USUAL)])


def test_chromosome_0_stays_and_sex_chromosomes_go():
    copies = np.tile(np.arange(60) % 3, (8, 1))
    copies[2] = 0
    write_fileset("mixed", copies, chromosome=["0", "0", "0", "chr1", "1", "2", "X", "X"])
    done = popstruct("ld-prune", "--bfile", "mixed", "--list-only", "--out", "a")
    assert (lines("a.prune.in"), lines("a.prune.out")) == (["v0", "v1", "v2", "v3", "v5"], ["v4"])
    assert "3 variants on chromosome 0" in done.stderr and "--all-chromosomes" in done.stderr
    everywhere = popstruct("ld-prune", "--bfile", "mixed", "--list-only", "--all-chromosomes", "--window", 5)
    assert everywhere.stdout.split() == [b"v0", b"v1", b"v2", b"v3", b"v5", b"v6"]


def test_variants_without_their_own_id_are_listed_by_site():
    copies = np.random.default_rng(0).integers(0, 3, (6, 200))
    copies[1] = copies[0]
    write_fileset("named", copies, sid=["twice", "twice", ".", "rs1", "par", "par"], chromosome=[*"11111X"])
    said = popstruct("ld-prune", "--bfile", "named", "--out", "a").stderr
    assert "Warning: the .prune.in names 2 variants with a repeated ID" in said
    assert lines("a.prune.in") == ["1:1000:G:A", "1:3000:G:A", "rs1", "1:5000:G:A"]
    assert lines("a.prune.out") == ["1:2000:G:A"]
    popstruct("filter", "--bfile", "named", "--extract", "a.prune.in", "--out", "b")
    assert Path("a.bed").read_bytes() == Path("b.bed").read_bytes()


def test_plink2_extracts_the_unnamed_variants_that_are_kept():
    contigs = np.repeat(["chr1", "chr2", "chrUn_a"], 40)
    write_fileset("x", linked_copies(120, 80), sid=[".", ".", "."] * 40, chromosome=contigs)
    assert "--set-missing-var-ids '@:#:$r:$a'" in popstruct("ld-prune", "--bfile", "x", "--out", "ours").stderr
    named = "--bfile", "x", "--allow-extra-chr", "--set-missing-var-ids", "@:#:$r:$a"
    peer("plink2", *named, "--extract", "ours.prune.in", "--make-bed", "--out", "theirs")
    assert 3 < len(lines("ours.prune.in")) < 120
    assert Path("theirs.bed").read_bytes() == Path("ours.bed").read_bytes()


def test_an_insertion_is_not_taken_for_the_deletion_at_its_site():
    copies = np.tile(np.arange(60) % 3, (2, 1))
    write_fileset("x", copies, sid=[".", "."], bp_position=[7, 7], allele_1=["A", "AT"], allele_2=["AT", "A"])
    popstruct("ld-prune", "--bfile", "x", "--out", "a")
    popstruct("filter", "--bfile", "x", "--extract", "a.prune.in", "--out", "b")
    assert Path("a.bim").read_text() == Path("b.bim").read_text()


def test_refusals_name_the_lack_of_positions_or_of_samples():
    write_fileset("x", linked_copies(1000, 8).repeat(200, axis=0), bp_position=np.zeros(200_000, int))
    message = refusal("ld-prune", "--bfile", "x", "--memory", "1G", "--out", "a")
    assert "200,000 variants on chromosome 1 are all at position 0" in message and "--memory" not in message
    popstruct("ld-prune", "--bfile", "x", "--memory", "1G", "--window", 200, "--list-only")
    write_fileset("one", linked_copies(20, 1))
    assert "at least 2 samples, and there is 1" in refusal("ld-prune", "--bfile", "one", "--out", "a")


def test_a_name_in_both_lists_is_pointed_out():
    write_fileset("twins", np.tile(np.arange(60) % 3, (2, 1)), sid=[".", "."], bp_position=[7, 7])
    assert "1:7:G:A" in popstruct("ld-prune", "--bfile", "twins", "--list-only").stderr


def test_unsorted_variants_give_the_same_lists():
    copies, order = linked_copies(300, 80), np.random.default_rng(0).permutation(300)
    write_fileset("sorted", copies)
    write_fileset("shuffled", copies[order], sid=NAMES[order], bp_position=1000 * (order + 1))
    first, second = (popstruct("ld-prune", "--bfile", name, "--list-only").stdout for name in ("sorted", "shuffled"))
    assert first == second


def test_few_founders():
    write_fileset("family", linked_copies(20, 100), father=["0"] * 3 + ["s0"] * 97)
    assert "--nonfounders" in refusal("ld-prune", "--bfile", "family", "--out", "a")
    write_fileset("few", linked_copies(20, 12))
    assert "only 12 samples" in popstruct("ld-prune", "--bfile", "few", "--r2", 0.2, "--list-only", "--quiet").stderr


def test_nothing_left_is_refused():
    write_fileset("flat", np.ones((5, 60)))
    assert "constant" in refusal("ld-prune", "--bfile", "flat", "--out", "a")


@pytest.mark.parametrize(
    ("text", "window"),
    [("200KB", LengthWindow(200_000)), ("1.001 kb", LengthWindow(1001)), (".5Mb", LengthWindow(500_000)),
     ("50", CountWindow(50))],
)  # fmt: skip
def test_ways_to_write_a_window(text, window):
    assert PruneOptions(text).settings().window == window


@pytest.mark.parametrize(
    ("window", "step"), [("1", 1), ("0kb", 1), ("-5", 1), ("200k", 1), ("1.5", 1), ("", 1), ("200kb", 5), ("10", 11)]
)
def test_senseless_windows_are_wrong_usage(window, step):
    with pytest.raises(UsageError, match="--window"):
        PruneOptions(window, step).settings()
