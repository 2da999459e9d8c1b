from popstruct_cli.cli.command import command_with
from popstruct_cli.cli.filter_options import FilterOptions
from popstruct_cli.cli.job import Job
from popstruct_cli.cli.options import ListAll
from popstruct_cli.cli.source import Source


@command_with(".removed.tsv")
def command(job: Job, source: Source, filters: FilterOptions, list_all: ListAll = False) -> None:
    """Drop samples and variants by quality, frequency, region and kinship.

    The filters apply in plink2's order, whatever their order here, and drop only what lies beyond a threshold. With no
    filter, the genotypes are copied or converted. With --out, .removed.tsv says what went and why.
    """
    from popstruct_cli.formats.results.removed import removed_chunks
    from popstruct_cli.methods.qc.filters import apply_filters

    job.expect_genotypes()
    job.engine.resources.reuse_blocks_if_ample()
    settings = filters.settings(job)
    genotypes = apply_filters(source.read(job, estimates=True), settings, job.engine, job.seed)
    if filters.king_cutoff is not None:
        from popstruct_cli.methods.kinship.relatives import above_cutoff, unrelated_by_king

        unrelated = unrelated_by_king(genotypes, filters.king_cutoff, job.engine)
        genotypes = job.engine.journal.keep_samples(genotypes, unrelated, above_cutoff(filters.king_cutoff))
    job.write(".removed.tsv", removed_chunks(job.engine, list_all))
    job.write_genotypes(genotypes)
    job.answer = f"Kept {genotypes.shape_text}"
