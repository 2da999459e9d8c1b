from pathlib import Path

import numpy as np
import pytest

from tests.support import COHORT, popstruct, read_copies, read_table, refusal, shell, write_fileset

STEPS = "--maf 0.05 --geno 0.05 --king-cutoff 0.0884"


@pytest.fixture
def with_relatives():
    """The test cohort, with its first three samples typed again with other missing calls."""
    copies = read_copies(COHORT)
    again = np.where(np.random.default_rng(0).random((len(copies), 3)) < 0.02, -1, copies[:, :3])
    order = np.arange(len(copies))
    return write_fileset("x", np.hstack([copies, again]), chromosome=1 + order // 200, bp_position=5000 * (1 + order))


def counts_of(summary):
    table = read_table(summary)
    return dict(zip(table["method"], table["pcs"], strict=True))


def test_pipe_files_and_run_give_the_same_tables(with_relatives):
    shell(f"""
        popstruct run --bfile x --out run --no-report
        popstruct filter --bfile x {STEPS} --out filtered
        popstruct ld-prune --bfile filtered --out pruned
        for step in pca twtest map signflip; do popstruct $step --bfile pruned --out files; done
        popstruct filter --bfile x {STEPS} | popstruct ld-prune | tee stream | popstruct pca --out pipe
        for step in twtest map signflip; do popstruct $step --out pipe < stream; done
    """)
    assert Path("run.prune.in").read_text() == Path("pruned.prune.in").read_text()
    assert Path("run.prune.out").read_text() == Path("pruned.prune.out").read_text() != ""
    for table in "eigenval", "twtest", "map", "signflip":
        assert len({Path(f"{way}.{table}.tsv").read_bytes() for way in ("run", "files", "pipe")}) == 1, table
    assert Path("files.eigenvec.tsv").read_text() == Path("pipe.eigenvec.tsv").read_text()
    assert set(Path("pipe.eigenvec.tsv").read_text().splitlines()) < set(
        Path("run.eigenvec.tsv").read_text().splitlines()
    )
    counts = counts_of("run.summary.tsv")
    assert list(counts) == ["tw_shriner", "tw_patterson", "map", "signflip"]
    assert counts["map"] == counts["signflip"] == 2


def test_relatives_are_left_out_of_the_fit_and_still_get_covariates(with_relatives):
    popstruct("run", "--bfile", "x", "--out", "o", "--no-report")
    assert read_table("o.projected.tsv")["IID"].tolist() == ["s150", "s151", "s152"]
    scores = read_table("o.eigenvec.tsv")
    assert len(scores["IID"]) == 153
    np.testing.assert_allclose(scores["PC1"][150:], scores["PC1"][:3], atol=0.005)


def test_with_every_step_off_it_is_pca(with_relatives):
    off = "--maf", "off", "--geno", "off", "--king-cutoff", "off", "--no-prune", "--tests", "none"
    popstruct("run", "--bfile", "x", *off, "--out", "o")
    assert Path("o.eigenval.tsv").read_bytes() == popstruct("pca", "--bfile", "x").stdout
    assert not counts_of("o.summary.tsv")


def test_samples_outside_fit_have_no_say_in_the_filters():
    copies = read_copies(COHORT)
    copies[:, ::5][np.random.default_rng(0).random((len(copies), 30)) < 0.8] = -1
    Path("good").write_text("".join(f"s{index}\n" for index in range(150) if index % 5))
    popstruct(
        "run", "--bfile", write_fileset("x", copies), "--fit", "good", "--tests", "map", "--out", "o", "--no-report"
    )
    popstruct("run", "--bfile", "x", "--keep", "good", "--tests", "map", "--out", "alone", "--no-report")
    assert Path("o.eigenval.tsv").read_bytes() == Path("alone.eigenval.tsv").read_bytes()
    assert len(read_table("o.projected.tsv")["IID"]) == 30


def test_an_unknown_test_is_wrong_usage():
    assert "'mapp'" in refusal("run", "--bfile", COHORT, "--tests", "map,mapp", status=2)
