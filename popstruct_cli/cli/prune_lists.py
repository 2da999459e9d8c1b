"""The .prune.in and .prune.out of `ld-prune` and `run`."""

from popstruct_cli.cli.job import Job
from popstruct_cli.core.arrays import Mask
from popstruct_cli.core.text import TextColumn
from popstruct_cli.core.variants import Variants
from popstruct_cli.kernels.text import join_fields


def write_prune_lists(job: Job, variants: Variants, kept: Mask) -> None:
    names = TextColumn.of(variants.list_names())
    job.write(".prune.in", [join_fields([names.take(kept)]).buffer], main=True)
    job.write(".prune.out", [join_fields([names.take(~kept)]).buffer])
