"""The .prune.in and .prune.out of `ld-prune` and `run`."""

from popstruct_cli.cli.job import Job
from popstruct_cli.core.arrays import Mask
from popstruct_cli.core.variants import Variants
from popstruct_cli.core.wording import counted, examples
from popstruct_cli.formats.lists.list_names import NAMING_BYTES, ListNames
from popstruct_cli.kernels.parse.text import count_byte


def write_prune_lists(job: Job, variants: Variants, kept: Mask, among: Variants) -> None:
    """`among` is the input that `variants` were chosen from, in which the names must single them out."""
    job.engine.resources.require(NAMING_BYTES * len(variants), f"listing {counted(len(variants), 'variant')}")
    names = ListNames.of(variants, among)
    if twins := names.on_both_sides(kept):
        job.engine.journal.warn(
            "some variants occur twice with no ID of their own, so --extract would bring back the dropped copy "
            f"({examples(twins)}); give them IDs, or use the genotypes that ld-prune writes"
        )
    renamed = variants.take(names.by_site & kept).id
    if n_unnamed := int(((renamed.lengths == 1) & (count_byte(renamed, ord(".")) == 1)).sum()):
        job.engine.journal.note(
            f"The .prune.in names {counted(n_unnamed, 'variant')} with no ID as chr:pos:ref:alt; to use it in plink2, "
            "add --set-missing-var-ids '@:#:$r:$a'"
        )
    if n_repeated := len(renamed) - n_unnamed:
        job.engine.journal.warn(
            f"the .prune.in names {counted(n_repeated, 'variant')} with a repeated ID as chr:pos:ref:alt, which "
            "plink2's --extract passes over in silence; to use it there, first rename all variants with plink2 "
            "--set-all-var-ids '@:#:$r:$a'"
        )
    job.write(".prune.in", names.chunks(kept), main=True)
    job.write(".prune.out", names.chunks(~kept))
