"""Genotypes through pipes."""

import gzip
import io
import os
import tarfile
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.genotypes import Karyotype
from popstruct_cli.formats.genotypes.stream import stream_chunks
from popstruct_cli.formats.io import spool
from tests.format_support import content, listening_engine, plain_content, read, read_piped
from tests.support import genotypes_of, popstruct, random_copies, refusal, shell, write_fileset

COPIES = random_copies(60, 10, missing=0.01)


@pytest.fixture(autouse=True)
def fileset(in_scratch_folder):
    write_fileset("x", COPIES)


def stream_of(genotypes):
    return b"".join(stream_chunks(genotypes, listening_engine()))


def archive_of(*members):
    """Each member is a name in the archive and a file."""
    with tarfile.open(fileobj=(raw := io.BytesIO()), mode="w") as archive:
        for name, path in members:
            archive.add(path, name)
    return raw.getvalue()


OURS = [(f"x.{suffix}", f"x.{suffix}") for suffix in ("fam", "bim", "bed")]


@pytest.mark.parametrize(("labels", "n_members"), [(None, 3), (["s0", "s1", "s2"], 3), (["Han Chinese", "", "é"], 4)])
@pytest.mark.parametrize("autosomes", [None, 26])
def test_labels_and_the_number_of_autosomes_travel_too(labels, n_members, autosomes):
    sent = replace(genotypes_of(COPIES[:, :3], population=labels), karyotype=Karyotype(autosomes))
    arrived = read_piped(raw := stream_of(sent))
    assert content(arrived) == content(sent)
    assert np.array_equal(arrived.samples.population, labels)
    assert arrived.karyotype == sent.karyotype
    with tarfile.open(fileobj=io.BytesIO(raw)) as archive:
        assert len(archive.getnames()) == n_members


def test_a_stream_cut_at_any_point_is_an_error():
    sent = replace(genotypes_of(COPIES[:4, :3], population="abc"), karyotype=Karyotype(26))
    raw, engine = stream_of(sent), listening_engine(threads=1)
    near_block_ends = (length for length in range(1, len(raw)) if (length + 20) % 512 < 60)
    for length in {*near_block_ends, *range(1, len(raw), 13)}:
        with pytest.raises(PopstructError, match="cut short"):
            read_piped(raw[:length], engine)


def test_through_tee_gzip_and_tar():
    done = shell(
        "popstruct filter --bfile x --autosome-num 9 --quiet | tee copy.tar | gzip > x.tar.gz; tar xf copy.tar;"
        "gzip -dc x.tar.gz | popstruct pca --quiet; popstruct pca --quiet < x.tar.gz"
    )
    assert done.stdout == 2 * popstruct("pca", "--bfile", "x").stdout
    assert not done.stderr
    assert content(read(bfile="genotypes")) == plain_content(COPIES)


@pytest.mark.parametrize("layout", ["gnu", "pax", "ustar"])
def test_tar_c_of_a_users_own_files(layout):
    folder = "d" * 120
    raw = shell(
        f"mkdir {folder}; cp x.* {folder}; echo hi | tee {folder}/x.log > {folder}/._x.bed;"
        f"tar c --format={layout} {folder}/*.* {folder}/._*"
    ).stdout
    assert content(read_piped(raw)) == content(read_piped(gzip.compress(raw))) == plain_content(COPIES)


def test_names_of_members_are_not_paths():
    os.mkdir("inner")
    raw, before = archive_of(*((f"../out.{name}", path) for name, path in OURS)), set(Path().rglob("*"))
    assert popstruct("pca", stdin=raw, cwd="inner").stdout.startswith(b"pc\t")
    assert set(Path().rglob("*")) == before


def test_archives_that_are_not_one_fileset_are_refused():
    os.symlink("x.bed", "link")
    promise = tarfile.TarInfo("x.bed")
    promise.size = 2**60
    for raw, message in [
        (archive_of(*OURS[:2]), "has no .bed"),
        (archive_of(*OURS, ("y.bim", "x.bim")), "more than one .bim"),
        (archive_of(*OURS[:2], ("x.bed", "link")), "is a link"),
        (archive_of(*OURS, *((f"{number}.log", "x.fam") for number in range(62))), "more than 64 members"),
        (archive_of(*OURS) * 2, "cannot be joined with cat"),
        (promise.tobuf(tarfile.GNU_FORMAT) + bytes(2048), "cut short"),
        (Path("x.bed").read_bytes(), "looks like a PLINK .bed"),
        (b"pc\teigenvalue\n", "neither a genotype stream nor a VCF"),
    ]:
        with pytest.raises(PopstructError, match=message):
            read_piped(raw)


def test_a_large_stream_is_spooled_to_a_file_that_has_no_name(monkeypatch):
    os.mkdir("spool")
    monkeypatch.setattr(tempfile, "tempdir", "spool")
    monkeypatch.setattr(spool, "MAX_SHARED", 400)
    genotypes = read_piped(stream_of(read(bfile="x")))
    assert content(genotypes) == plain_content(COPIES)
    assert os.fstat(genotypes.calls.source.store.file.fileno()).st_size == 3 + 60 * 3
    assert not os.listdir("spool")
    os.rmdir("spool")
    with pytest.raises(PopstructError, match=r"cannot spool the .* on standard input to spool.*TMPDIR"):
        read_piped(archive_of(*OURS))


def test_a_spool_keeps_what_it_held_when_it_moves_to_disk(monkeypatch, engine):
    monkeypatch.setattr(spool, "MAX_SHARED", 400)
    moved = spool.Spool("numbers", engine.resources)
    for start in range(0, 250, 50):
        moved.append(bytes(range(start, start + 50)))
    assert not moved.in_memory
    assert moved.read_at(0, moved.size).tolist() == list(range(250))


def test_a_failure_upstream_fails_every_command_downstream():
    done = shell('set +e; popstruct filter --bfile absent | popstruct pca | popstruct twtest; echo "${PIPESTATUS[@]}"')
    assert done.stdout == b"1 1 1\n"
    assert "cut short" in refusal("pca", "--out", "result", stdin=stream_of(read(bfile="x"))[:-600])
