from typing import TYPE_CHECKING, Annotated

from popstruct_cli.cli.command import command_with
from popstruct_cli.cli.counting_options import ALL_TESTS, Tests, parse_tests
from popstruct_cli.cli.job import Job
from popstruct_cli.cli.options import Alpha, ListAll, flag, option
from popstruct_cli.cli.pca_options import PROJECTION_FILES, PcaOptions
from popstruct_cli.cli.prune_options import PRUNING, PruneOptions
from popstruct_cli.cli.run_options import RunFilters
from popstruct_cli.cli.source import Source
from popstruct_cli.core.choices import DEFAULT_ALPHA, TEST_TITLES, Estimator
from popstruct_cli.core.wording import counted, examples, which_pcs

if TYPE_CHECKING:
    from popstruct_cli.core.samples import Samples
    from popstruct_cli.pipeline.workflow import Analysis, WorkflowSettings


PCS_DESCRIBED = 3
KEEP_ARTEFACTS = "Fit on inversions and other regions that make a PC, on paralogues and on contaminated samples too."


@command_with(
    ".summary.tsv", ".covariates.tsv", ".samples.tsv", ".relatives.tsv", ".regions.tsv", ".removed.tsv",
    ".eigenval.tsv", ".eigenvec.tsv",
)  # fmt: skip
def command(
    job: Job,
    source: Source,
    filters: RunFilters,
    pruning: PruneOptions,
    pca: PcaOptions,
    no_prune: Annotated[bool, flag("--no-prune", "Do not prune.", PRUNING)] = False,
    keep_artefacts: Annotated[bool, flag("--keep-artefacts", KEEP_ARTEFACTS)] = False,
    tests: Tests = ALL_TESTS,
    alpha: Alpha = DEFAULT_ALPHA,
    estimator: Annotated[Estimator, option("Whose Tracy-Widom test goes in .twtest.tsv.")] = "shriner",
    no_report: Annotated[bool, flag("--no-report", "Do not write the HTML report.")] = False,
    list_all: ListAll = False,
) -> None:
    """Find the real PCs, with filters, pruning and relatives chosen from the data.

    What is not ancestry is left out of the fit: relatives, contaminated samples, inversions and paralogues. The counts
    of all tests go to standard output. With --out there are also covariates for every sample, each step's tables and
    an HTML report.
    """
    from popstruct_cli.cli.prune_lists import write_prune_lists
    from popstruct_cli.pipeline.workflow import WorkflowSettings, analyse

    settings = WorkflowSettings(
        filters=filters.settings(job),
        king_cutoff=filters.king_cutoff,
        pruning=None if no_prune else pruning.settings(),
        leave_out=not keep_artefacts,
        pca=pca.settings(job),
        alpha=alpha,
        seed=job.seed,
        tests=parse_tests(tests),
    )
    if job.out is not None:
        job.outputs.plan(job.out + suffix for suffix in _optional_files(settings, estimator, not no_report))
    genotypes = source.read(job, estimates=True)
    analysis = analyse(genotypes, settings, job.engine, pca.chosen(job, genotypes.samples))
    job.note_used(analysis.fitted.pca.data.genotypes)
    _tell(analysis)
    job.write_table(".summary.tsv", analysis.summary(), main=True)
    if job.out is not None:
        pca.write(job, analysis.fitted)
        _write_tables(job, analysis, genotypes.samples, estimator, list_all)
        if analysis.selection.pruning:
            write_prune_lists(job, *analysis.selection.pruning, among=genotypes.variants)
        if not no_report:
            from popstruct_cli.report.page.report import report_chunks

            job.write(".report.html", report_chunks(analysis))
    job.facts["pcs"] = {test: each.count for test, each in analysis.counts.items()}
    job.answer = _answer(analysis) + (f". See {job.out}.report.html" if job.out is not None and not no_report else "")


def _tell(analysis: "Analysis") -> None:
    from popstruct_cli.methods.qc.rounding import NEAREST_FOR_LD
    from popstruct_cli.pipeline.sample_warnings import warn_of_samples

    journal, selection = analysis.journal, analysis.selection
    if selection.survey.genotypes.kind:
        journal.note(selection.survey.certain.describe())
        if selection.pruning:
            journal.note(NEAREST_FOR_LD)
    if findings := [each.describe() for each in selection.findings if each.is_worth_a_word]:
        journal.note(f"Not ancestry, and left out of the fit: {examples(findings)}")
    for note in analysis.diagnostics.notes(PCS_DESCRIBED):
        journal.note(note)
    warn_of_samples(analysis.checks, selection.relatives, selection.surveyed, journal)
    for warning in analysis.diagnostics.warnings():
        journal.warn(warning)


def _optional_files(settings: "WorkflowSettings", estimator: Estimator, report: bool) -> list[str]:
    return [
        *(_test_file(test, estimator) for test in settings.tests),
        *[".diagnostics.tsv"] * bool(settings.tests),
        *[".prune.in", ".prune.out"] * bool(settings.pruning),
        *PROJECTION_FILES,
        *[".report.html"] * report,
    ]


def _test_file(test: str, estimator: Estimator) -> str:
    return ".twtest.tsv" if test == f"tw_{estimator}" else f".{test.replace('tw_', 'twtest.')}.tsv"


def _write_tables(job: Job, analysis: "Analysis", kept: "Samples", estimator: Estimator, list_all: bool) -> None:
    from popstruct_cli.formats.results.removed import removed_chunks
    from popstruct_cli.pipeline.sample_warnings import every_sample

    selection, samples = analysis.selection, every_sample(kept, job.engine.journal)
    job.write_table(".covariates.tsv", analysis.covariates())
    job.write_table(".samples.tsv", analysis.checks.table(samples, analysis.roles(samples)))
    job.write_table(".relatives.tsv", selection.relatives.table(selection.surveyed))
    job.write_table(".regions.tsv", selection.regions)
    job.write(".removed.tsv", removed_chunks(job.engine, list_all))
    for test, result in analysis.counts.items():
        job.write_table(_test_file(test, estimator), result.table())
    if analysis.counts:
        job.write_table(".diagnostics.tsv", analysis.diagnostics.table())


def _answer(analysis: "Analysis") -> str:
    if analysis.leading_test is None:
        return f"Computed {counted(len(analysis.fitted.pca.spectrum), 'PC')}, and ran no test"
    test = analysis.counts[leading := analysis.leading_test]
    by = "" if leading == "signflip" else f" by {TEST_TITLES[leading]}"
    return f"{'' if test.settled else 'About '}{counted(test.count, 'real PC')}{which_pcs(test.real)}{by}"
