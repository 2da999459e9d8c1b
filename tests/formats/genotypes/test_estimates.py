"""Reading dosages, likelihoods and polyploid calls."""

import gzip
import struct
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from popstruct_cli.core.errors import PopstructError, UsageError
from popstruct_cli.formats.genotypes import bgen
from popstruct_cli.formats.genotypes.stream import stream_chunks
from tests.format_support import edit, listening_engine, read, read_piped, replace_in, to_bcf
from tests.support import peer
from tests.uncertain import (
    bgen_block,
    diploid_blocks,
    dosages_of,
    likelihoods_of,
    vcf_of,
    write_beagle,
    write_bgen,
)

CHANCES = np.random.default_rng(0).dirichlet([0.5] * 3, (30, 37))
DOSAGES = CHANCES @ [0, 1, 2]
NAN, FLAT = np.nan, [1 / 3] * 3


@pytest.fixture(params=["vcf", "bcf"])
def saved(request):
    def save(keys, *rows, alternative="A"):
        Path("x.vcf").write_text(vcf_of(keys, [row.split() for row in rows], alternative))
        return "x.vcf" if request.param == "vcf" else to_bcf("x.vcf", "x.bcf")

    return save


@pytest.mark.parametrize(
    ("keys", "row", "field", "expected"),
    [
        ("DS", "0 1.25 . 2e-1", "auto", [0, 1.25, NAN, 0.2]),
        ("GT:DS", "0/1:0.9 1:0.9 ./.:0.5 0/0/1/1:2.2 0/0", "DS", [0.9, 1.8, 0.5, 1.1, NAN]),
        ("GP", "0.1,0.2,0.7 0,0,0 . 0.25,0.75 0,1,0,0,0", "auto", [1.6, NAN, NAN, 1.5, 0.5]),
        ("GT", "0/0/0/1 0/1 1|1|0 ./././. 0/1/./1 1", "auto", [0.5, 1, 4 / 3, NAN, NAN, 2]),
    ],
)
def test_dosages_in_a_vcf(saved, keys, row, field, expected):
    assert_allclose(dosages_of(read(vcf=saved(keys, row), field=field)), [expected], atol=1e-4)


@pytest.mark.parametrize(
    ("keys", "row", "alternative"),
    [
        ("PL", "0,10,20 30,0,10 . 0,0,0", "A"),
        ("GL", "-1,-2,-3 -3,0,-1 .,.,. -1,-1,-1", "A"),
        ("PL", "0,10,20,9,9,9 30,0,10,9,9,9 . 0,0,0,0,0,0", "A,<*>"),
    ],
)
def test_likelihoods_in_a_vcf(saved, keys, row, alternative):
    genotypes = read(engine := listening_engine(), vcf=saved(keys, row, alternative=alternative))
    expected = np.array([[1, 0.1, 0.01], [0.001, 1, 0.1], FLAT, FLAT])
    assert_allclose(likelihoods_of(genotypes)[0], expected / expected.sum(axis=1, keepdims=True), rtol=0.05)
    assert engine.journal.notes[0].startswith(f"Reading the likelihoods in {keys}")


def test_calls_come_first_and_the_rest_is_pointed_to(saved):
    for keys, row, said, warned in (
        ("GT:DS", "0/1:0.9", "`--field DS`", ""),
        ("GT:PL", "0/0:0,3,30", "", "`--field PL`"),
        ("GT:PL", "0/0:0,60,900", "", ""),
    ):
        assert read(engine := listening_engine(), vcf=saved(keys, row)).kind is None
        assert said in engine.journal.notes[0]
        assert [warned in each for each in engine.journal.warnings] == [True] * bool(warned)


@pytest.mark.parametrize(
    ("keys", "row", "field", "message"),
    [
        ("DS", "1 2.5", "DS", "the DS of s1 is not a dosage"),
        ("DS", "-1 2", "DS", "the DS of s0"),
        ("GP", "0,10,30 0,0,1", "GP", "the GP of s0 is not probabilities"),
        ("PL", "0,1,2 0,1,2,3,4", "PL", "the PL of s1 is not likelihoods of a haploid or diploid"),
        ("GT", "0/1 0/0", "DS", "the record has no DS"),
    ],
)
def test_bad_values(saved, keys, row, field, message):
    with pytest.raises(PopstructError, match=message):
        read(vcf=saved(keys, row), field=field)


@pytest.mark.parametrize(("bits", "compression"), [(8, 1), (8, 0), (16, 2), (11, 1), (32, 1)])
def test_bgen(bits, compression):
    genotypes = read(bgen=write_bgen("x.bgen", diploid_blocks(CHANCES, bits), 37, compression))
    assert_allclose(dosages_of(genotypes), DOSAGES, atol=1 / (2**bits - 1) + 4e-5)
    assert (genotypes.variants.site_names()[0], genotypes.samples.iid[36]) == ("1:5000:A:G", "s36")


@pytest.mark.parametrize("piece_bytes", [7, 100, 2**20])
@pytest.mark.parametrize("gap_bytes", [0, 2**15])
def test_bgen_sites_of_any_length_in_pieces_of_any_size(piece_bytes, gap_bytes, monkeypatch):
    for name, value in ("CHUNK_BYTES", piece_bytes), ("USUAL_SITE_BYTES", piece_bytes), ("GAP_BYTES", gap_bytes):
        monkeypatch.setattr(bgen, name, value)
    sites = [
        ("own", "rs1", "1", 7, ["A", "C"]),
        ("own id", "..", "1", 8, ["A" * 3000, ""]),
        ("", "", "1", 9, ["G", "T"]),
        ("", "several", "1", 10, ["G", "T", "GT"]),
        ("", "last", "2", 2**31 - 2, ["G", "T"]),
    ]
    raw, block = struct.pack("<IIII4sI", 20, 20, len(sites), 1, b"bgen", 2 << 2), bgen_block([0, 1], [2], 8)
    for *names, position, alleles in sites:
        raw += b"".join(struct.pack("<H", len(each)) + each.encode() for each in names)
        raw += struct.pack("<IH", position, len(alleles))
        raw += b"".join(struct.pack("<I", len(each)) + each for each in [*map(str.encode, alleles), block])
    Path("x").write_bytes(raw)
    Path("names").write_text("a\n")
    genotypes = read(bgen="x", sample="names")
    variants = genotypes.variants
    assert variants.id.tolist() == ["rs1", "own_id", ".", "last"]
    assert variants.position.tolist() == [7, 8, 9, 2**31 - 2]
    assert (variants.allele1.tolist(), variants.allele2.tolist()) == (list("C0TT"), ["A", "A" * 3000, "G", "G"])
    assert_allclose(dosages_of(genotypes), np.ones((4, 1)))


def test_bgen_phases_ploidies_and_gaps():
    blocks = [
        bgen_block([1, 0.2, 0, 0, 0, 0], [2, 130, 2], 8, phased=True),
        bgen_block([0.2, 0, 1, 0, 0, 0, 0], [1, 4, 130], 8),
    ]
    assert_allclose(dosages_of(read(bgen=write_bgen("x", blocks, 3))), [[0.8, NAN, 2], [1.6, 0.5, NAN]], atol=1e-4)


@pytest.mark.parametrize("export", ["bgen-1.1", "bgen-1.2", "bgen-1.3", None])
def test_what_plink2_writes(export):
    Path("x.vcf").write_text(vcf_of("DS", [[f"{each:.4f}" for each in row] for row in DOSAGES]))
    output = ["--export", export, "ref-first"] if export else ["--make-pgen"]
    peer("plink2", "--vcf", "x.vcf", "dosage=DS", *output, "--out", "y")
    genotypes = read(bgen="y.bgen", sample="y.sample") if export else read(pfile="y", field="DS")
    assert_allclose(dosages_of(genotypes), DOSAGES, atol=2e-4)
    assert (genotypes.variants.site_names()[0], genotypes.samples.iid[0]) == ("1:1000:A:G", "s0")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda raw: raw[:-5], "cut short or damaged"),
        (lambda raw: raw[:500], "cut short or damaged"),
        (lambda raw: raw[:-9] + bytes(9), "variant 30: its data are damaged"),
        (lambda raw: b"##fileformat=VCFv4.2\n" + raw, "looks like a VCF"),
    ],
)
def test_damaged_bgen(change, message):
    edit(write_bgen("x", diploid_blocks(CHANCES), 37), change)
    with pytest.raises(PopstructError, match=message):
        dosages_of(read(bgen="x"))


@pytest.mark.parametrize(
    "change", [bytes, gzip.compress, lambda raw: raw.replace(b"\t0.", b"  .").replace(b"\n", b"\r\n")]
)
def test_beagle(change):
    edit(write_beagle("x", CHANCES), change)
    genotypes = read(beagle="x")
    assert_allclose(likelihoods_of(genotypes), CHANCES, rtol=0.07, atol=2e-5)
    assert genotypes.variants.site_names()[-1] == "20:150000:A:G"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("\t0.", "\tx.", "line 2: a likelihood of s0"), ("\t2\t0", "\t2", "line 2: a marker"), ("\ts0", "", "the header")],
)
def test_damaged_beagle(old, new, message):
    replace_in(write_beagle("x", CHANCES), old, new)
    with pytest.raises(PopstructError, match=message):
        read(beagle="x")


def test_sample_files():
    write_beagle("x", CHANCES[:, :2])
    for text, names in (
        ("bams/a.bam\nb.cram\n", ["a", "b"]),
        ("P a\nQ b\n", ["P a", "Q b"]),
        ("ID\n0\na\nb\n", ["a", "b"]),
    ):
        Path("names").write_text(text)
        assert read(beagle="x", sample="names").samples.names() == names
    for text, message in (("a\n", "lists 1 sample, but x has 2"), ("s1\ns0\n", "in another order")):
        Path("names").write_text(text)
        with pytest.raises(PopstructError, match=message):
            read(beagle="x", sample="names")
    with pytest.raises(UsageError, match="--field GT cannot be read"):
        read(beagle="x", field="GT")


def test_joined_inputs_and_the_stream_keep_the_cells():
    whole = read(beagle=[write_beagle("x", CHANCES), write_beagle("y", CHANCES[:7])]).take_samples(np.arange(3, 20))
    piped = read_piped(b"".join(stream_chunks(whole, listening_engine())))
    assert whole.n_variants == 37
    assert (likelihoods_of(piped) == likelihoods_of(whole)).all()
