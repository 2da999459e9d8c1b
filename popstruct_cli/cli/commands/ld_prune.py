from typing import Annotated

from popstruct_cli.cli.job import Job
from popstruct_cli.cli.options import command_with, flag
from popstruct_cli.cli.prune_options import PruneOptions
from popstruct_cli.cli.source import Source
from popstruct_cli.core.wording import examples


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
    from popstruct_cli.formats.prune_lists import ListNames
    from popstruct_cli.methods.chromosomes import for_analysis
    from popstruct_cli.methods.pruning import unlinked_variants

    settings, journal = pruning.settings(), job.engine.journal
    if not list_only:
        job.expect_genotypes()
    selected = source.read(job)
    genotypes = for_analysis(selected, job.engine)
    kept = unlinked_variants(genotypes, settings, job.engine, nonfounders)
    pruned = journal.keep_variants(genotypes, kept, settings.reason)
    if list_only or job.out is not None:
        names = ListNames.of(genotypes.variants, among=selected.variants)
        if twins := names.on_both_sides(kept):
            journal.warn(
                f"some variants occur twice with no ID of their own, so --extract would bring back the dropped copy "
                f"({examples(twins)}); use the pruned genotypes, or give them IDs"
            )
        job.write(".prune.in", names.chunks(kept), main=True)
        job.write(".prune.out", names.chunks(~kept))
    if not list_only:
        job.write_genotypes(pruned)
    job.facts["kept"] = {"variants": pruned.n_variants}
    job.answer = f"Kept {pruned.n_variants:,} of {genotypes.n_variants:,} variants"
