"""PLINK 2 and EIGENSOFT filesets."""

import gzip
import pickle
import re
import sys
from pathlib import Path

import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from popstruct_cli.core.calls import in_files
from popstruct_cli.core.errors import PopstructError
from popstruct_cli.formats.genotypes.eigenstrat import read_triple
from popstruct_cli.methods.qc.counts import count_variants
from tests.format_support import (
    VCF_HEADER,
    content,
    edit,
    listening_engine,
    plain_content,
    read,
    refused,
    replace_in,
    vcf_text,
    write_eigenstrat,
    write_pgen,
)
from tests.support import copies_of, peer, popstruct, random_copies, read_copies, write_fileset

COPIES = random_copies(50, 10, missing=0.1)
LAYOUTS = ["text", "GENO", "TGENO"]


@given(st.integers(1, 260), st.integers(1, 260), st.sampled_from(["pgen", *LAYOUTS]))
def test_any_shape_gives_the_calls_with_clear_padding(n_variants, n_samples, layout):
    copies, engine = random_copies(n_variants, n_samples, missing=0.1), listening_engine()
    source = (
        {"pfile": write_pgen("x", copies)}
        if layout == "pgen"
        else {"eigenstrat": write_eigenstrat("x", copies, layout)}
    )
    genotypes = read(engine, **source)
    assert content(genotypes) == plain_content(copies)
    assert np.array_equal(count_variants(genotypes, engine).copies, np.maximum(copies, 0).sum(axis=1))
    assert not engine.journal.warnings


def compressible_copies(n_variants, n_samples):
    """Rows that a writer stores in each of its ways: nearly constant, of two codes, or nearly the row before."""
    random = np.random.default_rng(n_samples)
    copies = random.integers(-1, 3, (n_variants, n_samples), dtype=np.int8)
    for row, way in enumerate(random.integers(5, size=n_variants).tolist()):
        before, codes = copies[max(row - 1, 0)], random.choice([-1, 0, 1, 2], 2)
        usual = [copies[row], codes[0], random.choice(codes, n_samples), before, np.where(before < 0, -1, 2 - before)]
        copies[row] = np.where(random.random(n_samples) < 0.04 * random.random(), copies[row], usual[way])
    return copies


@pytest.mark.parametrize("n_samples", [255, 256, 257, 4001, 65536])
def test_every_way_to_store_a_pgen_record(n_samples):
    copies = compressible_copies(150, n_samples)
    genotypes = read(pfile=write_pgen("x", copies))
    assert set((genotypes.calls.source.types(0) & 7).tolist()) == {0, 1, 2, 3, 4, 6, 7}
    assert np.array_equal(copies_of(genotypes), copies)
    for rows in np.arange(3, 150, 7), np.array([149, 0, 80, 80]):
        assert np.array_equal(copies_of(genotypes.take_variants(rows)), copies[rows])


@pytest.mark.parametrize("options", [[], ["format=2"]])
def test_a_pgen_of_several_blocks_from_plink2(options):
    copies = np.tile(compressible_copies(700, 90), (200, 1))
    write_fileset("x", copies)
    peer("plink2", "--bfile", "x", "--make-pgen", *options, "--out", "x", "--threads", 1, "--memory", 640)
    genotypes, rows = read(pfile="x"), np.array([5, 65535, 65536, 139_999])
    assert np.array_equal(copies_of(genotypes), copies)
    assert np.array_equal(copies_of(genotypes.take_variants(rows)), copies[rows])


def test_no_damage_to_a_pgen_is_read_out_of_bounds():
    write_pgen("x", compressible_copies(30, 300))
    raw, random, refusals = Path("x.pgen").read_bytes(), np.random.default_rng(1), 0
    for at in random.integers(11, len(raw), 200).tolist():
        Path("x.pgen").unlink()
        Path("x.pgen").write_bytes(raw[:at] + bytes([raw[at] ^ 0xC5]) + raw[at + 1 :])
        try:
            copies_of(read(pfile="x"))
        except PopstructError as error:
            assert re.match("x.pgen (is cut short or damaged|has storage mode)", str(error))
            refusals += 1
    assert refusals > 10


def test_workers_can_read_a_pgen_and_a_geno_by_themselves(monkeypatch):
    sent = pickle.dumps([read(pfile=write_pgen("x", COPIES)), read(eigenstrat=write_eigenstrat("x", COPIES, "GENO"))])
    monkeypatch.chdir("/")
    for genotypes in pickle.loads(sent):
        assert in_files(genotypes.calls.source)
        assert np.array_equal(copies_of(genotypes.take_variants(np.array([40, 3, 3]))), COPIES[[40, 3, 3]])


def test_pgen_columns_are_found_by_their_titles():
    write_pgen("x", COPIES)
    Path("x.psam").write_text("#FID IID SEX POP MAT PAT\n" + "".join(f"f s{n} F CEU mum 0\n" for n in range(10)))
    sites = "".join(f"1\tv{row}\tA\tG\t.\t{row}.5\t{1000 * (row + 1)}\tNOTE=two words\n" for row in range(50))
    pvar = f"{VCF_HEADER}#CHROM\tID\tALT\tREF\tQUAL\tCM\tPOS\tINFO\n{sites}"
    Path("x.pvar").unlink()
    Path("x.pvar.zst").write_bytes(zstandard.compress(pvar.encode()))
    genotypes = read(pfile="x.pvar.zst")
    assert content(genotypes) == plain_content(COPIES)
    assert [column[0] for column in genotypes.samples.fam_columns] == ["f", "s0", "0", "mum", "2", "CEU"]
    assert genotypes.variants.centimorgans[3] == "3.5"


def test_a_plink_1_fileset_under_the_new_names():
    write_fileset("x", COPIES)
    for old, new in ("bed", "pgen"), ("bim", "pvar"), ("fam", "psam"):
        Path(f"x.{old}").rename(f"x.{new}")
    assert content(read(pfile="x")) == plain_content(COPIES)


def imported_by_plink2(text, *options):
    Path("x.vcf").write_text(text)
    peer("plink2", "--vcf", "x.vcf", *options, "--make-pgen", "--out", "x", "--threads", 1, "--memory", 640)
    engine = listening_engine()
    assert content(read(engine, pfile="x")) == plain_content(COPIES)
    return engine.journal.notes[1:]


def test_dosages_are_read_as_their_hard_calls():
    text = vcf_text(COPIES, ("0|0:0.05", "1|0:1.02", "1|1:1.98", "./.:0.5"), "GT:DS")
    text = text.replace("#CHROM", '##FORMAT=<ID=DS,Number=A,Type=Float,Description="Dosage">\n#CHROM')
    [note] = imported_by_plink2(text, "dosage=DS")
    assert note.startswith("Read 50 variants with dosages as the hard calls")


def test_multiallelic_sites_of_a_pgen_are_dropped():
    lines = vcf_text(COPIES, ("0|0", "1|0", "1|1", "./.")).splitlines(True)
    for row, position in (7, 3500), (len(lines) + 1, 99000):
        lines.insert(row, f"1\t{position}\tmany\tG\tA,T\t.\t.\t.\tGT" + "\t1/2\t0/2" * 5 + "\n")
    [note] = imported_by_plink2("".join(lines))
    assert note.startswith("Dropped 2 variants: multiallelic")


@pytest.mark.parametrize(
    ("path", "change", "message"),
    [
        (
            "x.psam",
            lambda raw: raw + b"more\tNA\n",
            "10 samples and 50 variants, but x.psam lists 11 and x.pvar lists 50",
        ),
        ("x.pvar", lambda raw: raw[: raw.rindex(b"1\t50000")], "50 variants, but.* x.pvar lists 49"),
        ("x.pgen", lambda raw: raw[:2] + b"\x42" + raw[3:], "storage mode 0x42"),
        ("x.pgen", lambda raw: raw[:3] + b"\xff" * 8 + raw[11:], "4,294,967,295 samples and 4,294,967,295 variants"),
        ("x.pgen", lambda raw: raw[:-1], "x.pgen is cut short or damaged"),
        ("x.pgen", lambda raw: raw[:30], "x.pgen is cut short or damaged"),
        ("x.pgen", gzip.compress, "looks like a gzip file"),
        ("x.pvar", lambda raw: raw.replace(b"\tALT", b""), "x.pvar, line 1: the header has no column ALT"),
        ("x.pvar", lambda raw: raw.replace(b"\tv7\t", b"\t"), "x.pvar, line 9: 4 columns, but the header has 5"),
        ("x.psam", lambda raw: raw.replace(b"s7", b"s1"), "x.psam, lines 3 and 9: the sample 0 s1 is there twice"),
    ],
)
def test_damaged_pgen_filesets_are_refused(path, change, message):
    write_pgen("x", COPIES)
    edit(path, change)
    refused(message, pfile="x")


def test_without_the_extra_the_message_says_how_to_install_it(monkeypatch):
    write_pgen("x", COPIES)
    monkeypatch.setitem(sys.modules, "pgenlib", None)
    refused(r'x.pgen needs pgenlib; install it with `pip install ".\[formats\]"`', pfile="x", field="DS")
    assert content(read(pfile="x")) == plain_content(COPIES)


@pytest.mark.parametrize("change", [lambda raw: raw.replace(b"\n", b"\r\n"), bytes.rstrip, gzip.compress])
def test_the_look_of_eigenstrat_text_changes_nothing(change):
    write_eigenstrat("x", COPIES, "text")
    for suffix in "geno", "snp", "ind":
        edit(f"x.{suffix}", change)
    assert content(read(eigenstrat="x.geno")) == plain_content(COPIES)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_samples_labelled_ignore_are_dropped(layout):
    labels = ["Han", "Ignore", *["Yoruba"] * 7, "Ignore"]
    genotypes = read(engine := listening_engine(), eigenstrat=write_eigenstrat("x", COPIES, layout, labels))
    assert np.array_equal(copies_of(genotypes), np.delete(COPIES, [1, 9], axis=1))
    assert genotypes.samples.population.tolist() == ["Han", *["Yoruba"] * 7]
    assert "Dropped 2 samples: labelled Ignore" in engine.journal.notes


def test_conversion_to_plink_keeps_labels_sexes_and_the_map():
    write_eigenstrat("x", COPIES[:3], "GENO", ["Han", *["Yoruba"] * 9])
    replace_in("x.ind", "s0 U", "s0 F")
    Path("x.snp").write_text("v0 1 0.012345 5 A G\nv1 90 2.5 6 X T\nv2 91 0 7 A G\n")
    popstruct("filter", "--eigenstrat", "x", "--out", "y")
    assert Path("y.fam").read_text().splitlines()[0].split() == ["Han", "s0", "0", "0", "2", "-9"]
    bim = Path("y.bim").read_text().replace("\t", " ").splitlines()
    assert bim == ["1 v0 1.234500 5 A G", "MT v1 250.000000 6 0 T", "XY v2 0.000000 7 A G"]
    assert np.array_equal(read_copies("y"), COPIES[:3])


def test_a_snp_without_alleles():
    write_eigenstrat("x", COPIES, "text")
    replace_in("x.snp", " A G", "", -1)
    genotypes = read(eigenstrat="x")
    assert np.array_equal(copies_of(genotypes), COPIES)
    assert set(genotypes.variants.allele1.tolist() + genotypes.variants.allele2.tolist()) == {"0"}


def test_a_triple_may_mix_the_layouts_of_plink_and_eigensoft(engine):
    write_fileset("x", COPIES)
    write_eigenstrat("x", COPIES, "text")
    Path("x.bim").rename("x.pedsnp")
    Path("x.fam").rename("x.pedind")
    for paths in ("x.bed", "x.pedsnp", "x.pedind"), ("x.bed", "x.snp", "x.ind"), ("x.geno", "x.pedsnp", "x.ind"):
        assert content(read_triple(*paths, engine)) == plain_content(COPIES)


def test_lines_moved_in_an_ind_are_noticed_by_the_hash():
    write_eigenstrat("x", COPIES, "GENO")
    edit("x.ind", lambda raw: b"".join(raw.splitlines(True)[::-1]))
    read(engine := listening_engine(), eigenstrat="x")
    assert [warning[:24] for warning in engine.journal.warnings] == ["the IDs in x.ind are not"]


@pytest.mark.parametrize(
    ("layout", "path", "change", "message"),
    [
        ("text", "x.ind", lambda raw: raw + b"more U Pop\n", "x.geno, line 1: 10 calls, but x.ind lists 11 samples"),
        ("text", "x.geno", lambda raw: raw[:-11], "x.geno has 49 rows, but x.snp lists 50"),
        ("text", "x.geno", lambda raw: raw + raw, "x.geno has 100 rows, but x.snp lists 50"),
        ("text", "x.geno", lambda raw: raw[:25] + b"3" + raw[26:], "x.geno, line 3: '3' is not 0, 1, 2 or 9"),
        ("text", "x.geno", lambda raw: b"v0 s0 1\n", "looks like text that starts 'v0 s0 1.*convertf"),
        ("text", "x.snp", lambda raw: raw.replace(b"0.002500", b"0,0025"), "line 3: the genetic position 0,0025"),
        ("text", "x.ind", lambda raw: raw.replace(b"s3 U", b"s3 U Han"), "x.ind, line 4: 4 columns"),
        ("GENO", "x.ind", lambda raw: raw + b"more U Pop\n", "has 10 samples and 50 variants, but x.ind lists 11"),
        ("TGENO", "x.snp", lambda raw: raw + b"more 1 0 9 A G\n", "50 variants, but.* x.snp lists 51"),
        ("GENO", "x.geno", lambda raw: raw[:-1], "2,447 bytes, but its 10 samples and 50 variants need 2,448"),
        ("TGENO", "x.geno", lambda raw: raw[:-1], "177 bytes.* need 178"),
        ("GENO", "x.geno", lambda raw: b"GENO 999999999999 999999999999 0 0", "999,999,999,999 samples"),
    ],
)
def test_damaged_eigenstrat_filesets_are_refused(layout, path, change, message):
    write_eigenstrat("x", COPIES, layout)
    edit(path, change)
    refused(message, eigenstrat="x")


def test_a_psam_may_have_untitled_columns_and_samples_told_apart_by_sid():
    copies = random_copies(5, 3)
    write_pgen("x", copies)
    Path("x.psam").write_text("#IID\tSID\tSEX\na\t1\t1\tmore\na\t2\t1\nc\t1\t2\tmore\tstill\n")
    genotypes = read(engine := listening_engine(), pfile="x")
    assert genotypes.samples.iid.tolist() == ["a_1", "a_2", "c"]
    assert genotypes.samples.sex.tolist() == ["1", "1", "2"]
    assert (copies_of(genotypes) == copies).all()
    assert "IID_SID: a_1, a_2" in engine.journal.warnings[0]
