"""A row that is dropped on reading does not cut its chromosome in two."""

from pathlib import Path

import numpy as np

from tests.support import popstruct, random_copies, write_fileset


def test_unmapped_rows_change_no_pruning():
    copies, mapped = np.repeat(random_copies(30, 80), 10, axis=0), np.arange(300) % 10 != 5
    names, position = np.array([f"v{index}" for index in range(300)]), 100 * np.arange(1, 301)
    write_fileset("a", copies[mapped], sid=names[mapped], bp_position=position[mapped])
    write_fileset("b", copies, chromosome=np.where(mapped, "1", "0"), bp_position=np.where(mapped, position, -1))
    for prefix in "ab":
        popstruct("ld-prune", "--bfile", prefix, "--list-only", "--out", prefix)
    assert Path("b.prune.in").read_text() == Path("a.prune.in").read_text()
    assert len(Path("a.prune.in").read_text().split()) <= 30
