"""The input and selection options of every command that reads genotypes."""

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Annotated

from popstruct_cli.cli.job import Job
from popstruct_cli.cli.options import POPS_COLUMN_HELP, POPS_HELP, flag, option
from popstruct_cli.core.choices import Field
from popstruct_cli.core.errors import PopstructError, UsageError

if TYPE_CHECKING:
    from popstruct_cli.core.genotypes import Genotypes
    from popstruct_cli.pipeline.loading import Selection

INPUT, SELECTION = "Input (default: standard input)", "Selection"
FIELDS = {"--pfile": ("GT", "DS"), "--bgen": ("DS", "GP"), "--beagle": ("GL",)}
"""A VCF may hold any, and the other formats hold GT."""


@cache
def stdin_head() -> bytes:
    """The first bytes of standard input, which tell what it holds. The rest stays in `sys.stdin.buffer`."""
    if sys.stdin is None or sys.stdin.isatty():
        raise UsageError("no input; give --bfile, --vcf or another input option, or pipe genotypes in")
    if not (head := sys.stdin.buffer.read(512)):
        raise PopstructError("standard input is empty; give --bfile PREFIX, or look for a failure earlier in the pipe")
    return head


@dataclass(frozen=True)
class Source:
    bfile: Annotated[
        list[str] | None, option("PLINK .bed, .bim and .fam. Repeat for one fileset per chromosome.", "PREFIX", INPUT)
    ] = None
    pfile: Annotated[list[str] | None, option("PLINK 2 .pgen, .pvar and .psam. Repeatable.", "PREFIX", INPUT)] = None
    vcf: Annotated[list[str] | None, option("VCF, gzipped VCF or BCF. Repeatable.", "FILE", INPUT)] = None
    eigenstrat: Annotated[
        list[str] | None,
        option("EIGENSTRAT .geno (text, packed or transposed), .snp and .ind. Repeatable.", "PREFIX", INPUT),
    ] = None
    ped: Annotated[list[str] | None, option("PLINK text .ped and .map. Repeatable.", "PREFIX", INPUT)] = None
    tped: Annotated[list[str] | None, option("PLINK text .tped and .tfam. Repeatable.", "PREFIX", INPUT)] = None
    hapmap: Annotated[list[str] | None, option("HapMap text, as TASSEL writes it. Repeatable.", "FILE", INPUT)] = None
    bgen: Annotated[list[str] | None, option("Dosages in BGEN 1.1 to 1.3. Repeatable.", "FILE", INPUT)] = None
    beagle: Annotated[list[str] | None, option("Genotype likelihoods, as from ANGSD. Repeatable.", "FILE", INPUT)] = (
        None
    )
    sample: Annotated[
        str | None, option("Names for --bgen or --beagle: a .sample, a .fam, or a line for each.", "FILE", INPUT)
    ] = None
    field: Annotated[
        Field,
        option("What to read of a VCF, BCF or .pgen: auto, GT, DS, GP, PL or GL. auto prefers GT.", "NAME", INPUT),
    ] = "auto"
    pops: Annotated[list[str] | None, option(POPS_HELP, "FILE", INPUT)] = None
    pops_column: Annotated[str | None, option(POPS_COLUMN_HELP, "NAME", INPUT)] = None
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
    def _inputs(self) -> list[tuple[str, str]]:
        """Each option and its value, unless the input is standard input."""
        given = {"--bfile": self.bfile, "--pfile": self.pfile, "--vcf": self.vcf, "--eigenstrat": self.eigenstrat}
        given |= {
            "--ped": self.ped,
            "--tped": self.tped,
            "--hapmap": self.hapmap,
            "--bgen": self.bgen,
            "--beagle": self.beagle,
        }
        inputs = [(name, value) for name, values in given.items() for value in values or ()]
        if len({name for name, _ in inputs}) > 1:
            raise UsageError(f"{inputs[0][0]} and {inputs[-1][0]} cannot be combined; give inputs of one format")
        if ("--vcf", "-") in inputs and len(inputs) > 1:
            raise UsageError("--vcf - is standard input, which cannot be combined with files")
        if self.sample and not (self.bgen or self.beagle):
            raise UsageError("--sample names the samples of --bgen or --beagle")
        if inputs and not self.vcf and self.field not in ("auto", *(held := FIELDS.get(inputs[0][0], ("GT",)))):
            raise UsageError(f"{inputs[0][0]} holds {' and '.join(held)}, so --field {self.field} cannot be read")
        return [each for each in inputs if each != ("--vcf", "-")]

    @property
    def names_files(self) -> bool:
        return bool(self._inputs)

    def genotypes_on_stdin(self) -> bool:
        from popstruct_cli.formats.genotypes.stream import holds_genotypes

        return holds_genotypes(stdin_head())

    def read(self, job: Job, estimates: bool = False) -> "Genotypes":
        """The genotypes, labelled and selected. Unless the command takes `estimates`, they are calls."""
        from popstruct_cli.methods.qc.rounding import as_calls

        selection = self.selection(job)
        genotypes = selection.apply(next(self.batches(job, apart=False)), job.engine)
        return genotypes if estimates else as_calls(genotypes, job.engine, "this command")

    def selection(self, job: Job) -> "Selection":
        from popstruct_cli.pipeline.loading import Selection

        pops, lists = self.pops or [], (self.keep, self.remove, self.extract, self.exclude)
        for path in filter(None, (*pops, *lists)):
            os.stat(job.reads(path))  # a slip in a name should not cost the reading of a large VCF
        return Selection(
            pops, *lists, self.chr, self.autosome_num, self.all_chromosomes, bool(self.eigenstrat), self.pops_column
        )

    def batches(self, job: Job, apart: bool = True) -> Iterator["Genotypes"]:
        """Whole and unlabelled. If inputs may be `apart`, each set of samples is a batch."""
        from popstruct_cli.pipeline.loading import open_batches

        read = job.facts["read"] = {"samples": 0, "variants": 0}
        for genotypes in open_batches(
            self._inputs or stdin_head(), job.reads, job.engine, apart, self.field, self.sample
        ):
            read |= {"samples": read["samples"] + genotypes.n_samples, "variants": genotypes.n_variants}
            yield genotypes
