"""The manual's commands run as written, and its generated pages are current."""

import re
import runpy
import shutil

import numpy as np
import pytest

from tests.support import COHORT, ROOT, peer, read_table, shell

PAGES = [ROOT / "README.md", *sorted((ROOT / "man").glob("*.md"))]


def run_section(page, title):
    section = (ROOT / "man" / page).read_text().partition(f"\n## {title}\n")[2].partition("\n## ")[0]
    blocks = re.findall(r"```sh\n(.*?)```", section, re.DOTALL)
    assert blocks
    return shell("\n".join(blocks))


def test_gwas_tutorial_removes_the_inflation():
    peer("plink2", "--version")
    run_section("tutorials.md", "PC covariates for a GWAS")
    peer("plink2", "--bfile", "cohort", "--pheno", "trait.txt", "--glm", "allow-no-covars", "--out", "naive")
    naive, adjusted = (read_table(f"{name}.trait.glm.linear")["T_STAT"] for name in ("naive", "gwas"))
    assert np.nanmedian(naive**2) / 0.455 > 2
    assert np.nanmedian(adjusted**2) / 0.455 == pytest.approx(1, abs=0.1)


def test_projection_tutorial_puts_samples_among_their_own():
    run_section("tutorials.md", "Low-coverage samples on a reference panel")
    panel, placed = read_table("reference.eigenvec.tsv"), read_table("placed.projected.tsv")
    assert len(placed["IID"]) == 12
    for population, x, y in zip(placed["FID"], placed["PC1"], placed["PC2"], strict=True):
        own = panel["FID"] == population
        centre = np.array([panel["PC1"][own].mean(), panel["PC2"][own].mean()])
        assert np.linalg.norm([x, y] - centre) < 0.35 * np.linalg.norm(centre)


def test_scaffold_tutorial_finds_the_four_lakes():
    peer("plink2", "--version")
    assert b"Lake 4" in run_section("tutorials.md", "A non-human VCF with scaffolds").stdout
    summary = read_table("lakes.summary.tsv")
    assert summary["pcs"][summary["method"] == "signflip"] == 3
    np.testing.assert_allclose(read_table("lakes.fst.tsv")["fst"], 0.06, atol=0.01)


def test_shriners_procedure_on_hapmap3(hapmap3):
    for suffix in "bed", "bim", "fam":
        shutil.copyfile(hapmap3 / f"hapmap3.{suffix}", f"cohort.{suffix}")
    done = run_section("workflow.md", "Pipes")
    assert "Used 957 samples and 10,000 variants" in done.stderr
    assert 6 <= read_table(done.stdout)["retained"].sum() <= 13


def test_readme_example():
    example = re.search(r"```sh\n(popstruct .*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    shutil.copytree(COHORT.parent, "testdata")
    assert read_table(shell(example).stdout)["significant"].sum() == 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
    assert page.name == "README.md" or f"(man/{page.name})" in (ROOT / "README.md").read_text()


def test_generated_pages_are_current():
    generated = runpy.run_path(str(ROOT / "man" / "generate.py"))["generated_files"]()
    stored = {path: path.read_text() for folder in ("man1", "completion") for path in (ROOT / "man" / folder).iterdir()}
    assert stored == generated, "run `make man`"
    assert "--king-cutoff" in peer("groff", "-man", "-Tascii", "-P-cbou", ROOT / "man" / "man1" / "popstruct-run.1")
