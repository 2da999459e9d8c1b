"""Any bytes give a result or an error of ours. Kernels check their indices here, and raise if one is out of bounds."""

import os
import random
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from popstruct_cli.core.errors import PopstructError
from popstruct_cli.formats.genotypes import plink
from popstruct_cli.formats.genotypes.stream import stream_chunks
from popstruct_cli.formats.lists.user_table import read_text
from popstruct_cli.formats.results.eigenvalues import parse_spectrum
from popstruct_cli.methods.qc.rounding import nearest_calls
from tests.format_support import (
    bgzf,
    listening_engine,
    read,
    read_piped,
    to_bcf,
    vcf_text,
    write_eigenstrat,
    write_hapmap,
    write_ped,
    write_pgen,
    write_tped,
)
from tests.formats.results.test_eigenvalue_lists import TABLE
from tests.support import copies_of, random_copies, write_fileset
from tests.uncertain import diploid_blocks, vcf_of, write_beagle, write_bgen

ROUNDS = int(os.environ.get("POPSTRUCT_FUZZ_ROUNDS", 80))
COPIES = random_copies(6, 7, missing=0.1)
CHANCES = np.eye(3)[COPIES] * 0.7 + 0.1
FIELDS = {"GP:PL": "0.1,0.9,0:3,0,25", "DS": "1.5e-1", "GL": "-0.3,0,-2", "GT": "0/1/1/1"}
PIECES = [
    *(bytes([byte]) for byte in b'\0\1\x7f\x80\x81\xf7\xff\t\n\r "#,;:/|.-019e'),
    *(
        b"\xff" * 4,
        b"\xf7\x13\xff\xff\xff\x7f",
        b"9" * 5000,
        b"1e999",
        b"nan",
        b"-inf",
        b"\xff\xfe",
        "²٣\u2028".encode(),
    ),
]


def mutated(raw, source):
    raw = bytearray(raw)
    for _ in range(source.choice([1, 1, 2, 5])):
        at, piece = (
            source.randint(0, len(raw)),
            source.choice([*PIECES, source.randbytes(3), raw[: source.randrange(40)]]),
        )
        length = source.choice([0, len(piece), len(piece), len(piece), source.randrange(30), len(raw)])
        raw[at : at + length] = piece if source.random() < 0.8 else b""
    return bytes(raw)


def usable(genotypes):
    """What was read can be decoded, and written as a fileset that has the same shape."""
    assert copies_of(nearest_calls(genotypes)).shape == (genotypes.n_variants, genotypes.n_samples)
    for chunks, count in (
        (plink.fam_chunks(genotypes.samples), genotypes.n_samples),
        (plink.bim_chunks(genotypes.variants, listening_engine()), genotypes.n_variants),
    ):
        assert [len(line.split()) for line in b"".join(chunks).splitlines()] == [6] * count


def with_option(path, **options):
    return path, lambda: usable(read(listening_engine(threads=1), **options))


def piped(raw):
    Path("piped").write_bytes(raw)
    return "piped", lambda: usable(read_piped(Path("piped").read_bytes() or b"\0", listening_engine(threads=1)))


def user_table(option, text):
    Path("side").write_text(text)
    return with_option("side", bfile=write_fileset("x", COPIES), **{option: "side"})


def eigenvalues(raw):
    Path("values").write_bytes(raw)
    return "values", lambda: parse_spectrum(read_text("values"), "values")


def sample_file(text):
    Path("side").write_text(text)
    return with_option("side", beagle=write_beagle("x.txt", CHANCES), sample="side")


def bcf(text=None):
    Path("x.vcf").write_text(text or vcf_text(COPIES, ("0", "0/1", "1|1", "./.")))
    return Path(to_bcf("x.vcf", "x.bcf", "wbu")).read_bytes()


def fileset_part(suffix):
    if suffix in ("psam", "pvar", "pgen"):
        return with_option(f"x.{suffix}", pfile=write_pgen("x", COPIES))
    if suffix in ("fam", "bim", "bed"):
        return with_option(f"x.{suffix}", bfile=write_fileset("x", COPIES))
    if suffix in ("ped", "map"):
        return with_option(f"x.{suffix}", ped=write_ped("x", COPIES, ("GT GT", "A GT", "A A", "0 0")))
    layout, suffix = ("text", suffix) if suffix in ("ind", "snp") else (suffix, "geno")
    return with_option(f"x.{suffix}", eigenstrat=write_eigenstrat("x", COPIES, layout))


TARGETS = {
    **{
        suffix: lambda suffix=suffix: fileset_part(suffix)
        for suffix in ("fam", "bim", "bed", "psam", "pvar", "pgen", "ped", "map", "ind", "snp", "text", "GENO", "TGENO")
    },
    "tped": lambda: with_option("x.tped", tped=write_tped("x", COPIES, ("GT GT", "A GT", "A A", "0 0"))),
    "hapmap": lambda: with_option("x.txt", hapmap=write_hapmap("x.txt", COPIES, ("GG", "R", "A", "NN"))),
    "beagle": lambda: with_option("x.txt", beagle=write_beagle("x.txt", CHANCES)),
    "bgen": lambda: with_option("x.bgen", bgen=write_bgen("x.bgen", diploid_blocks(CHANCES), 7)),
    "plain bgen": lambda: with_option("x.bgen", bgen=write_bgen("x.bgen", diploid_blocks(CHANCES, 5), 7, 0)),
    "sample": lambda: sample_file("ID_1 ID_2 sex\n0 0 D\n" + "".join(f"f s{each} 1\n" for each in range(7))),
    **{f"vcf of {key}": lambda key=key: piped(vcf_of(key, [[FIELDS[key]] * 7] * 6).encode()) for key in FIELDS},
    **{f"bcf of {key}": lambda key=key: piped(bcf(vcf_of(key, [[FIELDS[key]] * 7] * 6))) for key in FIELDS},
    "vcf": lambda: piped(vcf_text(COPIES).encode()),
    "vcf with depths": lambda: piped(vcf_text(COPIES, ("0:1", "0/1:22", "1|1", ".:."), "GT:DP").encode()),
    "bgzip": lambda: piped(bgzf(vcf_text(COPIES).encode(), 200)),
    "bcf": lambda: piped(bcf()),
    "stream": lambda: piped(
        b"".join(stream_chunks(read(bfile=write_fileset("x", COPIES), autosome_num=9), listening_engine()))
    ),
    "keep": lambda: user_table("keep", "FID IID\ns1 s1\ns2 s2\n"),
    "pops": lambda: user_table("pops", 'Title\nIID,pop\ns1,"a b"\ns2,c\n'),
    "extract": lambda: user_table("extract", "v1\n1:3000:A:G\nv4\n"),
    "eigenvalue list": lambda: eigenvalues(b"2.5\n1.5\n0.25\n0\n"),
    "eigenvalue table": lambda: eigenvalues(TABLE),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("target", TARGETS)
def test_mutated_files(target):
    path, attempt = TARGETS[target]()
    attempt()
    clean, source, n_read = Path(path).read_bytes(), random.Random(target), 0
    for _ in range(ROUNDS):
        Path(path).write_bytes(mutated(clean, source))
        with suppress(PopstructError):
            attempt()
            n_read += 1
    assert n_read < ROUNDS
