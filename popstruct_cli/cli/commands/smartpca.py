import os
from dataclasses import replace
from typing import Annotated

from popstruct_cli.cli.command import command_with
from popstruct_cli.cli.job import Job
from popstruct_cli.cli.options import option
from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.wording import counted


@command_with(".smartpca.log")
def command(
    job: Job, parfile: Annotated[str, option("smartpca's parameter file.", "FILE", None, "-p", "--parfile")]
) -> None:
    """Run a smartpca parameter file, with smartpca's defaults and output layout.

    Writes the files that the parameter file names. The removed outliers, the Tracy-Widom table and F_ST go to
    standard output. A key that would change the result and is not supported is refused by name.
    """
    from popstruct_cli.formats.lists.smartpca_parameters import read_parameters
    from popstruct_cli.formats.results.smartpca_tables import as_bytes
    from popstruct_cli.pipeline.smartpca.results import Analysis

    engine = job.engine
    keys = read_parameters(job.reads(parfile), engine.journal)
    for path in keys.input_paths:
        os.stat(job.reads(path))  # a slip in a name should not cost the PCA
    paths = keys.output_paths
    if len(set(map(os.path.realpath, paths))) < len(paths):
        raise PopstructError(f"{parfile} gives two output files one name ({', '.join(paths)}); rename one")
    job.outputs.plan(paths)
    if keys.numthreads > engine.resources.threads:
        engine.journal.note(f"Using {counted(engine.resources.threads, 'thread')}; --threads allows more")
    elif keys.numthreads:
        engine.resources = replace(engine.resources, threads=keys.numthreads)

    analysis = Analysis(keys, engine, job.seed, job.outputs.write)
    used, job.answer = analysis.run()
    job.note_used(used)
    job.write(".smartpca.log", [b"".join(as_bytes(analysis.log))], main=True)
