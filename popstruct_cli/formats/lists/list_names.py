"""Writing lists of variants that --extract takes: by ID, or as chr:pos:ref:alt where the ID is "." or repeated.

That is the ID which plink2 gives with --set-missing-var-ids '@:#:$r:$a'. REF is allele 2.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from popstruct_cli.core.arrays import Indices, Mask
from popstruct_cli.core.rows import PART, even_spans
from popstruct_cli.core.text import LENGTH_BITS, TextColumn
from popstruct_cli.core.variants import AFTER_AUTOSOMES, TEXT_PART, Variants, contig_key
from popstruct_cli.kernels.parse.text import format_integers, join_fields
from popstruct_cli.kernels.parse.text_keys import text_keys

NAMING_BYTES = 30
"""For each variant to be named: the key of its ID, and room to sort it with another."""


@dataclass(frozen=True)
class ListNames:
    variants: Variants
    by_site: Mask

    @classmethod
    def of(cls, variants: Variants, among: Variants) -> "ListNames":
        """Names that single out `variants` in the larger table `among`."""
        keys, others = np.empty(len(variants), np.int64), among.take(~among.among(variants))
        _fill_keys(variants, 0, keys)
        repeated, size = [text_keys(TextColumn.of(["."]))], max(len(keys), PART)
        room = np.empty(len(keys) + min(size, len(others)), np.int64)
        for start in range(0, max(len(others), 1), size):
            both = room[: len(keys) + len(others) - start]
            both[: len(keys)] = keys
            _fill_keys(others, start, both[len(keys) :])
            both.sort()
            again = both[1:] == both[:-1]
            again[1:] &= ~again[:-1]  # one of each, however many are unnamed
            repeated.append(both[1:][again])
        ordered = np.unique(np.concatenate(repeated))
        parts = (keys[span] for span in even_spans(len(keys)))
        return cls(
            variants, np.concatenate([ordered.take(ordered.searchsorted(each), mode="clip") == each for each in parts])
        )

    def chunks(self, listed: Mask) -> Iterator[bytes]:
        for span in even_spans(len(listed), TEXT_PART):
            part, by_site = self.variants.take(span).take(listed[span]), self.by_site[span][listed[span]]
            lines = join_fields([part.id])
            if by_site.any():
                sites = self._sites(part.take(by_site))
                spans = lines.spans.copy()
                spans[by_site] = sites.spans + (len(lines.buffer) << LENGTH_BITS)
                lines = join_fields([TextColumn(lines.buffer + sites.buffer, spans)])
            yield lines.buffer

    def on_both_sides(self, listed: Mask) -> list[str]:
        """The names that stand both for a listed variant and for one that is not."""
        if not self.by_site.any():
            return []
        tied = np.diff(self.variants.position) == 0
        suspect = self.by_site & (np.append(tied, False) | np.append(False, tied))
        inside, outside = (self._sites(self.variants.take(suspect & side)) for side in (listed, ~listed))
        return inside.take(np.isin(text_keys(inside), text_keys(outside))).tolist()

    @cached_property
    def _contig_names(self) -> TextColumn:
        """plink2 prints chr1 as 1 and chrM as MT, and other contigs as they are."""
        keys = ((contig_key(name), name) for name in self.variants.contig_names)
        return TextColumn.of(key if key.isdecimal() or key in AFTER_AUTOSOMES else name for key, name in keys)

    def _sites(self, part: Variants) -> TextColumn:
        chromosome = self._contig_names.take(part.contig.astype(np.int64))
        return join_fields([chromosome, format_integers(part.position), part.allele2, part.allele1], ord(":"))


def _fill_keys(variants: Variants, start: int, keys: Indices) -> None:
    """With those of the IDs from `start` on."""
    for span in even_spans(len(keys), TEXT_PART):
        keys[span] = text_keys(variants.take(slice(start + span.start, start + span.stop)).id)
