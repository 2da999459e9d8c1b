from typing import Annotated

from popstruct_cli.cli.command import command_with
from popstruct_cli.cli.job import Job
from popstruct_cli.cli.options import flag
from popstruct_cli.cli.prune_options import PruneOptions
from popstruct_cli.cli.source import Source
from popstruct_cli.core.wording import counted


@command_with(".prune.in", ".prune.out")
def command(
    job: Job,
    source: Source,
    pruning: PruneOptions,
    list_only: Annotated[bool, flag("--list-only", "Write the lists of variants, and no genotypes.")] = False,
    nonfounders: Annotated[bool, flag("--nonfounders", "Measure LD in all samples, not only in founders.")] = False,
) -> None:
    """Drop variants until no two in a window are in LD, as PLINK's --indep-pairwise does.

    The pruned genotypes go to standard output, or with --list-only the names of the variants kept. With --out,
    .prune.in and .prune.out list the variants kept and dropped.
    """
    from popstruct_cli.cli.prune_lists import write_prune_lists
    from popstruct_cli.methods.genome.chromosomes import for_analysis, has_role
    from popstruct_cli.methods.ld.pruning import unlinked_variants

    settings = pruning.settings()
    if not list_only:
        job.expect_genotypes()
    job.engine.resources.reuse_blocks_if_ample()
    selected = source.read(job, estimates=True)
    genotypes = for_analysis(selected, job.engine)
    if unplaced := int(has_role(genotypes, "unplaced").sum()):
        job.engine.journal.warn(f"kept {counted(unplaced, 'variant')} on chromosome 0, which cannot be pruned")
    kept = unlinked_variants(genotypes, settings, job.engine, nonfounders)
    pruned = job.engine.journal.keep_variants(genotypes, kept, settings.reason)
    if list_only or job.out is not None:
        write_prune_lists(job, genotypes.variants, kept, among=selected.variants)
    if not list_only:
        job.write_genotypes(pruned)
    job.facts["kept"] = {"variants": pruned.n_variants}
    job.answer = f"Kept {pruned.n_variants:,} of {genotypes.n_variants:,} variants"
