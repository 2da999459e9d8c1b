"""PLINK filesets with the quirks that real ones have."""

import gzip
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from bed_reader import to_bed
from hypothesis import given
from hypothesis import strategies as st

from popstruct_cli.core.calls import in_files
from popstruct_cli.core.errors import UsageError
from popstruct_cli.formats.genotypes import limits, plink, transposed
from tests.format_support import content, edit, listening_engine, plain_content, read, refused, replace_in
from tests.support import copies_of, popstruct, random_copies, read_copies, refusal, write_fileset

COPIES = random_copies(120, 11, missing=0.1)


@pytest.fixture(autouse=True)
def fileset(in_scratch_folder):
    write_fileset("x", COPIES)


@given(st.integers(1, 70), st.integers(1, 40), st.integers(0, 99))
def test_calls_are_those_that_bed_reader_decodes(n_samples, n_variants, seed):
    write_fileset("y", random_copies(n_variants, n_samples, missing=0.2, seed=seed))
    genotypes, random = read(bfile="y"), np.random.default_rng(seed)
    rows, columns = random.integers(n_variants, size=9), random.permutation(n_samples)[:30]
    assert np.array_equal(copies_of(genotypes), read_copies("y"))
    assert np.array_equal(
        copies_of(genotypes.take_variants(rows).take_samples(columns)), read_copies("y")[rows][:, columns]
    )


@pytest.mark.parametrize("suffix", [".fam", ".bim"])
@pytest.mark.parametrize(
    "change",
    [
        lambda raw: raw.replace(b"\n", b"\r\n"),
        lambda raw: raw.replace(b"\n", b"\r"),
        lambda raw: re.sub(rb"[ \t]", b"  \t", raw).replace(b"\n", b" \n "),
        lambda raw: b"\xef\xbb\xbf" + raw,
        lambda raw: b"\n" + raw + b"\n \n\n",
        lambda raw: raw.rstrip(),
        lambda raw: re.sub(rb"\S+", rb'"\g<0>"', raw),
        lambda raw: (b"FID IID PAT MAT SEX PHENO\n" if raw.startswith(b"s0") else b"#CHROM ID CM POS ALT REF\n") + raw,
        gzip.compress,
    ],
)
def test_the_look_of_the_text_changes_nothing(suffix, change):
    edit(f"x{suffix}", change)
    assert content(read(bfile="x")) == plain_content(COPIES)


def test_five_columns_lack_the_phenotype_or_the_genetic_position():
    edit("x.fam", lambda raw: re.sub(rb"\s\S+\n", b"\n", raw))
    edit("x.bim", lambda raw: re.sub(rb"(v\d+)\s\S+", rb"\1", raw))
    genotypes = read(bfile="x")
    assert content(genotypes) == plain_content(COPIES)
    assert set(genotypes.samples.phenotype) == {"-9"}


def test_a_bim_that_lacks_an_allele_is_not_taken_for_one_without_genetic_positions():
    edit("x.bim", lambda raw: raw.replace(b"\tG\n", b"\n"))
    refused("x.bim, line 120: 5 columns, with 120000 in place of an allele", bfile="x")


@pytest.mark.parametrize("spelling", ["1e+05", "1.0E5", "100000.0", "+100000"])
def test_positions_as_r_writes_them(spelling):
    replace_in("x.bim", "\t100000\t", f"\t{spelling}\t")
    assert content(read(bfile="x")) == plain_content(COPIES)


@pytest.mark.parametrize("spelling", ["1.5", "1.23456e+02", "NA", "100,000", "100.000", "1e99", "9" * 30, "9" * 17])
def test_other_positions_are_refused(spelling):
    replace_in("x.bim", "\t100000\t", f"\t{spelling}\t")
    refused(f"x.bim, line 100: the position {re.escape(spelling)} is not a whole number", bfile="x")


def test_a_negative_position_marks_a_variant_to_skip():
    replace_in("x.bim", "\t3000\t", "\t-3000\t")
    engine = listening_engine()
    assert np.array_equal(copies_of(read(engine, bfile="x")), np.delete(COPIES, 2, axis=0))
    assert engine.journal.notes[1].startswith("Dropped 1 variant: a negative position")


def test_ids_and_alleles_are_written_back_unchanged():
    fam = "0\t007\t0\t0\t1\tNA\n0\tNA\t0\t0\t2\tcase\nf1\t1e5\t0\t0\t0\t0\nf2\t1e5\t0\t0\t0\t-9\n"
    fam += "#3\ta#\xe9\t0\t0\t0\t1.50\n"
    bim = f"chr1\t.\t0\t5\t<DEL>\tA\nchr1\t.\t0.25\t6\t{'ACGT' * 5000}\tA\nchr1\t{'r' * 300}\t1e-3\t6\t0\tA\n"
    write_fileset("y", COPIES[:3, :5])
    Path("y.fam").write_bytes(fam.encode("latin-1"))
    Path("y.bim").write_text(bim)
    popstruct("filter", "--bfile", "y", "--out", "z")
    for suffix in plink.SUFFIXES:
        assert Path(f"z{suffix}").read_bytes() == Path(f"y{suffix}").read_bytes()


@pytest.mark.parametrize(
    ("path", "change", "message"),
    [
        ("x.fam", lambda raw: raw.replace(b"s7 s7", b"s2 s2"), "x.fam, lines 3 and 8: the sample s2 s2 is there twice"),
        ("x.fam", lambda raw: raw.replace(b"s7 s7", b"s7"), "x.fam, line 8: 5 columns, but line 1 has 6"),
        ("x.bim", lambda raw: raw.replace(b"v7", b"v 7").replace(b"\n", b"\r\n"), "x.bim, line 8: 7 columns"),
        ("x.bim", lambda raw: raw.replace(b"\t", b","), "x.bim, line 1: 1 column, where spaces or tabs"),
        ("x.fam", lambda raw: raw.decode().encode("utf-16"), "x.fam, line 1.*UTF-16"),
        ("x.fam", lambda raw: b"\n", "x.fam holds no samples"),
        ("x.bim", lambda raw: b"", "x.bim holds no variants"),
        ("x.bed", lambda raw: b"", "x.bed is not a PLINK .bed; it looks like an empty file"),
        ("x.bed", lambda raw: raw[:-1], r"x.bed has 362 bytes, but 11 samples \(x.fam\) and 120 variants.* need 363"),
        ("x.bim", lambda raw: raw[: raw.rindex(b"1\tv119")], "363 bytes.* 119 variants.* need 360"),
        ("x.fam", lambda raw: raw[: raw.index(b"s9 ")], "calls beyond the 9 samples of x.fam"),
        ("x.bed", gzip.compress, "looks like a gzip file"),
        ("x.bed", lambda raw: b"\x6c\x1b\x10" + raw[3:], "looks like a .pgen, which --pfile reads"),
        ("x.bed", lambda raw: b"chr1\t100\t200\n", r"looks like text that starts 'chr1\\t100"),
        ("x.bed", lambda raw: b"\0\1" + raw[2:], "looks like binary data that starts with the bytes 00 01"),
        ("x.bim", lambda raw: raw.replace(b"v7", b"v" * 2**24), "x.bim, line 8: a field is longer than the limit"),
    ],
)
def test_damaged_filesets_are_refused(path, change, message):
    edit(path, change)
    refused(message, bfile="x")


def test_a_refusal_is_one_message_and_leaves_no_output():
    edit("x.bed", lambda raw: raw[:-1])
    assert "need 363" in refusal("pca", "--bfile", "x", "--out", "result")


def test_padding_that_is_the_same_in_every_row_is_not_calls():
    edit(
        "x.bed",
        lambda raw: raw[:3] + (np.frombuffer(raw[3:], np.uint8).reshape(-1, 3) | np.uint8([0, 0, 0x40])).tobytes(),
    )
    genotypes = read(bfile="x")
    assert content(genotypes) == plain_content(COPIES)
    assert (genotypes.calls.source.read(np.arange(120))[:, -1] < 0x40).all()


def test_a_fam_with_a_line_too_many_is_noticed():
    write_fileset("y", random_copies(300, 10))
    read(engine := listening_engine(), bfile="y")
    assert not engine.journal.warnings
    edit("y.fam", lambda raw: b"extra extra 0 0 0 0\n" + raw)
    read(engine, bfile="y")
    assert "a line too many" in engine.journal.warnings[0]


@pytest.mark.parametrize("band_bytes", [30, 2**20])
@pytest.mark.parametrize("shape", [(1, 1), (7, 9), (120, 11), (301, 70)])
def test_individual_major(shape, band_bytes, monkeypatch):
    monkeypatch.setattr(transposed, "MAX_BAND_BYTES", band_bytes)
    write_fileset("y", copies := random_copies(*shape, missing=0.1))
    to_bed("z.bed", np.where(copies < 0, -127, copies).astype(np.int8).T, major="individual")
    assert Path("z.bed").replace("y.bed").read_bytes()[2] == 0
    assert content(read(bfile="y")) == plain_content(copies)


@pytest.mark.parametrize("given_as", ["x.v1.2", "x.v1.2.bed", "x.v1.2.fam", "x.v1.2."])
def test_prefixes(given_as):
    write_fileset("x.v1.2", COPIES[:9])
    assert content(read(bfile=given_as)) == plain_content(COPIES[:9])


@pytest.mark.parametrize("suffix", plink.SUFFIXES)
def test_an_absent_file_is_named(suffix):
    refused("cannot find x.psam, x.pvar, x.pgen; did you mean --bfile", pfile="x")
    Path(f"x{suffix}").unlink()
    refused(f"cannot find x{suffix};", bfile="x")


def test_counts_past_the_limits_are_refused(monkeypatch):
    monkeypatch.setitem(limits.MAX_COUNT, "variants", 100)
    refused("x.bim has 120 variants, and the limit is 100", bfile="x")


def test_a_bim_that_ends_in_gigabytes_of_nothing_is_refused_before_they_are_loaded():
    edit("x.bim", lambda raw: raw * 500)
    with open("x.bim", "r+b") as file:
        file.truncate(2**36)
    refused("x.bim has a line longer than the limit", bfile="x")


CHROMOSOME = np.repeat(["1", "2", "10", "X", "scaffold_9", "scaffold_10"], 20)
POSITION = np.tile(10 * np.arange(20), 6)


def write_rows(prefix, rows, **properties):
    sites = {"chromosome": CHROMOSOME[rows], "bp_position": POSITION[rows], "sid": [f"v{row}" for row in rows]}
    return write_fileset(prefix, COPIES[rows], **sites | properties)


@pytest.mark.parametrize(
    "rows", [np.random.default_rng(1).permutation(120), np.arange(120)[::-1], np.r_[0:10, 20:120, 10:20]]
)
def test_unsorted_variants_read_as_sorted(rows):
    unsorted = read(bfile=write_rows("y", rows))
    assert content(unsorted) == content(read(bfile=write_rows("z", np.arange(120))))
    assert (np.diff(unsorted.variants.contig) >= 0).all()


def test_sorted_runs_and_ties_keep_their_order():
    rows = np.r_[40:60, 0:40]
    assert read(bfile=write_rows("y", rows)).variants.id.tolist() == [f"v{row}" for row in rows]
    tied = read(bfile=write_rows("y", np.arange(5), bp_position=[7, 3, 7, 3, 3]))
    assert tied.variants.id.tolist() == ["v1", "v3", "v4", "v0", "v2"]


def test_spellings_of_a_chromosome_are_one_contig():
    genotypes = read(bfile=write_rows("y", np.arange(4), chromosome=["chr1", "Chr1", "1", "01"]))
    assert genotypes.variants.contig_names == ("chr1",)


def test_one_fileset_per_chromosome_reads_as_one_and_can_be_sent_to_workers():
    parts = [write_rows(f"part{number}", rows) for number, rows in enumerate(np.split(np.arange(120), [20, 30, 80]))]
    whole = content(read(bfile=write_rows("y", np.arange(120))))
    assert content(read(bfile=parts[::-1])) == whole
    joined = pickle.loads(pickle.dumps(read(bfile=parts)))
    assert content(joined) == whole
    assert in_files(joined.calls.source)


def test_filesets_that_do_not_belong_together_are_refused():
    write_fileset("y", COPIES[:, :10])
    refused(r"sample 11 is s10 s10 in x.fam \(11 samples\) but absent in y.fam \(10\)", bfile=["x", "y"])
    write_fileset("y", COPIES)
    replace_in("y.fam", "s3 s3", "s3 other")
    refused("sample 4 is s3 s3 in x.fam.* but s3 other in y.fam", bfile=["x", "y"])
    refused("x.bed and ./x.bed are the same file", bfile=["x", "./x.bed"])
    with pytest.raises(UsageError, match="--bfile and --vcf cannot be combined"):
        read(bfile="x", vcf="x.vcf")


def test_ids_that_another_option_dropped_are_not_unknown():
    for name, text in {
        "keep": "s1\ns2\ns3",
        "remove": "s3\ns4",
        "extract": "v0\nv1\nv2\nv30",
        "exclude": "v1\nv5",
    }.items():
        Path(name).write_text(text)
    engine, lists = listening_engine(), {name: name for name in ("keep", "remove", "extract", "exclude")}
    genotypes = read(engine, bfile=write_rows("y", np.arange(120)), chr="1", **lists)
    assert np.array_equal(copies_of(genotypes), COPIES[[0, 2]][:, [1, 2]])
    assert [len(each.removed) for each in engine.journal.removals] == [100, 17, 1, 8, 1]
    assert not engine.journal.warnings


def test_ld_prune_gives_unsorted_variants_the_lists_of_sorted_ones():
    for prefix, rows in ("y", np.arange(120)), ("z", np.random.default_rng(2).permutation(120)):
        write_fileset(prefix, random_copies(60, 60).repeat(2, axis=0)[rows], bp_position=rows, sid=rows.astype(str))
        popstruct("ld-prune", "--bfile", prefix, "--window", 3, "--step", 1, "--r2", 0.9, "--out", f"{prefix}2")
    assert len(Path("z2.prune.in").read_text().split()) == 60
    assert Path("z2.prune.in").read_text() == Path("y2.prune.in").read_text()


def test_a_long_fam():
    copies = random_copies(2, 6001)
    assert content(read(bfile=write_fileset("y", copies))) == plain_content(copies)


def test_a_fam_may_have_further_phenotypes():
    write_fileset("x", random_copies(5, 2))
    Path("x.fam").write_text("f a 0 0 1 2 0.5 x\nf b 0 0 2 1 1.5 y\n")
    samples = read(bfile="x").samples
    assert (samples.iid.tolist(), samples.phenotype.tolist()) == (["a", "b"], ["2", "1"])
