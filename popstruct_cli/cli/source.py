"""The input and selection options of every command that reads genotypes."""

import sys
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Annotated

from popstruct_cli.cli.job import Job
from popstruct_cli.cli.options import flag, option
from popstruct_cli.core.errors import PopstructError, UsageError

if TYPE_CHECKING:
    from popstruct_cli.core.genotypes import Genotypes

INPUT, SELECTION = "Input (default: standard input)", "Selection"


@cache
def stdin_head() -> bytes:
    """The first bytes of standard input, which tell what it holds. The rest stays in `sys.stdin.buffer`."""
    if sys.stdin is None or sys.stdin.isatty():
        raise UsageError("no input; give --bfile PREFIX, or pipe genotypes in")
    if not (head := sys.stdin.buffer.read(512)):
        raise PopstructError("standard input is empty; give --bfile PREFIX, or look for a failure earlier in the pipe")
    return head


@dataclass(frozen=True)
class Source:
    bfile: Annotated[
        list[str] | None, option("PLINK .bed, .bim and .fam. Repeat for one fileset per chromosome.", "PREFIX", INPUT)
    ] = None
    pops: Annotated[str | None, option("Population labels: IID and label, or FID, IID and label.", "FILE", INPUT)] = (
        None
    )
    keep: Annotated[str | None, option("Use only these samples.", "FILE", SELECTION)] = None
    remove: Annotated[str | None, option("Leave out these samples.", "FILE", SELECTION)] = None
    extract: Annotated[str | None, option("Use only these variants.", "FILE", SELECTION)] = None
    exclude: Annotated[str | None, option("Leave out these variants.", "FILE", SELECTION)] = None
    chr: Annotated[str | None, option("Use only these chromosomes, such as 1,3-9.", "LIST", SELECTION)] = None
    autosome_num: Annotated[
        int | None, option("The species has N autosomes; N+1 to N+4 are X, Y, XY and MT.", "N", SELECTION, min=1)
    ] = None
    all_chromosomes: Annotated[
        bool, flag("--all-chromosomes", "Analyse sex chromosomes and mitochondria too, as if autosomes.", SELECTION)
    ] = False

    @property
    def names_files(self) -> bool:
        return bool(self.bfile)

    def genotypes_on_stdin(self) -> bool:
        from popstruct_cli.formats.stream import is_stream

        return is_stream(stdin_head())

    def read(self, job: Job) -> "Genotypes":
        """The genotypes, labelled and selected."""
        from popstruct_cli.core.genotypes import Karyotype
        from popstruct_cli.formats import id_lists
        from popstruct_cli.methods.chromosomes import on_chromosomes

        journal = job.engine.journal
        genotypes = replace(self._open(job), karyotype=Karyotype(self.autosome_num, self.all_chromosomes))
        journal.note(f"Read {genotypes.shape_text}")
        job.facts["read"] = {"samples": genotypes.n_samples, "variants": genotypes.n_variants}
        samples = genotypes.samples
        labels = id_lists.default_populations(samples)
        if self.pops:
            labels = id_lists.read_populations(job.reads(self.pops), samples, journal)
        genotypes = replace(genotypes, samples=replace(samples, population=labels))
        if self.chr:
            genotypes = journal.keep_variants(genotypes, on_chromosomes(genotypes, self.chr), "outside --chr")
        if self.extract:
            listed = id_lists.read_variant_list(job.reads(self.extract), genotypes.variants, journal)
            genotypes = journal.keep_variants(genotypes, listed, "not in --extract")
        if self.exclude:
            listed = id_lists.read_variant_list(job.reads(self.exclude), genotypes.variants, journal)
            genotypes = journal.keep_variants(genotypes, ~listed, "in --exclude")
        if self.keep:
            listed = id_lists.read_sample_list(job.reads(self.keep), genotypes.samples, journal)
            genotypes = journal.keep_samples(genotypes, listed, "not in --keep")
        if self.remove:
            listed = id_lists.read_sample_list(job.reads(self.remove), genotypes.samples, journal)
            genotypes = journal.keep_samples(genotypes, ~listed, "in --remove")
        return genotypes

    def _open(self, job: Job) -> "Genotypes":
        from popstruct_cli.formats import plink, stream

        if self.bfile:
            for path in plink.fileset_paths(self.bfile[0]):
                job.reads(path)
            return plink.read_fileset(self.bfile[0], job.engine)
        if self.genotypes_on_stdin():
            return stream.read_stream(stdin_head(), sys.stdin.buffer, job.engine)
        raise PopstructError("standard input does not hold genotypes")
