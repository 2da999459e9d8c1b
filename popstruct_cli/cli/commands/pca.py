from popstruct_cli.cli.job import Job
from popstruct_cli.cli.options import Pcs, ScaleOption, SolverOption, command_with
from popstruct_cli.cli.source import Source


@command_with(".eigenval.tsv", ".eigenvec.tsv")
def command(
    job: Job, source: Source, pcs: Pcs = None, scale: ScaleOption = "patterson", solver: SolverOption = "auto"
) -> None:
    """Principal components of the samples.

    The eigenvalues go to standard output. With --out, the eigenvectors are written too, ready for plink2 --covar.
    """
    from popstruct_cli.formats.eigenvalues import eigenvalue_table
    from popstruct_cli.methods.pca import covariance_of, principal_components, scores_table

    pca = principal_components(covariance_of(source.read(job), job.engine, scale, solver, job.seed), pcs)
    genotypes = pca.data.genotypes
    job.write_table(".eigenval.tsv", eigenvalue_table(pca.spectrum), main=True)
    job.write_table(".eigenvec.tsv", scores_table(genotypes.samples, pca.vectors))
    job.note_used(genotypes)
    job.answer = f"The top {len(pca.spectrum)} PCs explain {pca.spectrum.variance_explained.sum():.2%} of the variance"
