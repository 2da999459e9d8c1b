"""Which chromosomes are autosomes, and choosing chromosomes by name."""

import re
from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from popstruct_cli.core.arrays import Mask
from popstruct_cli.core.errors import PopstructError, UsageError
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.core.variants import (
    AFTER_AUTOSOMES,
    EIGENSTRAT_CODES,
    HUMAN_AUTOSOMES,
    NOT_AUTOSOMES,
    Variants,
    contig_key,
)
from popstruct_cli.core.wording import examples
from popstruct_cli.engine.passes import Engine
from popstruct_cli.methods.genome.chromosome_evidence import Evidence

Y, MT, LAST_HUMAN = 24, 26, 28
"""Their numbers in a human file, in which the last is PAR2."""


def _key(name: str) -> int | str:
    """The number of a contig, or else its name in the form that is compared."""
    return int(key) if (key := contig_key(name)).isdecimal() and len(key) < 100 else key


@lru_cache(maxsize=2)
def _keys(names: tuple[str, ...]) -> list[int | str]:
    return list(map(_key, names))


def _codes(autosome_count: int) -> dict[int, str]:
    """The numbers that stand for other chromosomes than autosomes."""
    named = AFTER_AUTOSOMES + ("PAR1", "PAR2") * (autosome_count == HUMAN_AUTOSOMES)
    codes = EIGENSTRAT_CODES | dict(enumerate(named, autosome_count + 1))
    return {number: role for number, role in codes.items() if number > autosome_count}


def _highest(keys: list[int | str]) -> int:
    return max((key for key in keys if isinstance(key, int)), default=0)


def _autosome_count(genotypes: Genotypes) -> int:
    return genotypes.karyotype.autosome_count or _count_by_names(genotypes.variants.contig_names)


def _count_by_names(names: tuple[str, ...]) -> int:
    """The human count, unless the names of the contigs rule that out."""
    keys, human = _keys(names), _codes(HUMAN_AUTOSOMES)
    other_codes = any(isinstance(key, int) and key > HUMAN_AUTOSOMES and key not in human for key in keys)
    twice = any(number in keys and name in keys for number, name in ((23, "X"), (23, "Z"), (23, "W"), (Y, "Y")))
    return _highest(keys) if other_codes or twice else HUMAN_AUTOSOMES


def contig_roles(genotypes: Genotypes) -> NDArray[np.str_]:
    """For each of `variants.contig_names`: "autosome", "unplaced" (chromosome 0), or X, Y, XY, MT, Z, W, PAR1, PAR2."""
    return _roles(genotypes.variants.contig_names, genotypes.karyotype.autosome_count)


@lru_cache(maxsize=2)
def _roles(names: tuple[str, ...], stated: int | None) -> NDArray[np.str_]:
    named = _codes(stated or _count_by_names(names)) | {name: name for name in NOT_AUTOSOMES} | {0: "unplaced"}
    return np.array([named.get(key, "autosome") for key in _keys(names)])


def has_role(genotypes: Genotypes, *roles: str) -> Mask:
    """Which variants lie on a contig with one of these roles."""
    return genotypes.variants.by_contig(np.isin(contig_roles(genotypes), roles))


def _contigs_of(variants: Variants) -> list[int]:
    return sorted(set(variants.runs[0].tolist()))


def for_analysis(genotypes: Genotypes, engine: Engine) -> Genotypes:
    """Leave out sex chromosomes and mitochondria, unless the user wants them."""
    if genotypes.karyotype.analyse_all:
        return genotypes
    autosomal, variants = has_role(genotypes, "autosome", "unplaced"), genotypes.variants
    if autosomal.all():
        return genotypes
    keys, roles = _keys(variants.contig_names), contig_roles(genotypes)
    dropped = _contigs_of(variants.take(~autosomal))
    numbered = [each for each in dropped if isinstance(keys[each], int)]
    names = ", ".join(f"{keys[each]} = {roles[each]}" if each in numbered else roles[each] for each in dropped)
    advice = ", and --autosome-num N says that N numbers are autosomes" if numbered else ""
    return engine.journal.keep_variants(
        genotypes, autosomal, f"not on an autosome ({names}; --all-chromosomes keeps them{advice})"
    )


def settle_karyotype(genotypes: Genotypes, engine: Engine, chosen: Mask | None = None) -> Genotypes:
    """Decide what the numbers of the chromosomes mean, and refuse where the calls contradict it.

    Call this once, on the whole input. Doubts matter only for the contigs of the `chosen` variants. The verdict is
    kept in the karyotype, so that it still holds when the evidence has been filtered away.
    """
    karyotype, variants = genotypes.karyotype, genotypes.variants
    keys, count = _keys(variants.contig_names), _autosome_count(genotypes)
    used = _contigs_of(variants if chosen is None else variants.take(chosen))
    numbers = sorted(key for each in used if isinstance(key := keys[each], int) and key)
    if karyotype.autosome_count:
        if beyond := [number for number in numbers if number > count and number not in _codes(count)]:
            raise PopstructError(
                f"the input has a chromosome {beyond[-1]}, but with --autosome-num {count} the last code is "
                f"{count + len(AFTER_AUTOSOMES)}; give the species' number of autosomes"
            )
        return genotypes
    if karyotype.analyse_all or not numbers:
        return genotypes
    evidence = Evidence(genotypes, {key: each for each, key in enumerate(keys) if isinstance(key, int)}, engine)
    coded = [number for number in numbers if HUMAN_AUTOSOMES < number <= LAST_HUMAN]
    if count == HUMAN_AUTOSOMES and coded:
        count = _count_by_calls(evidence, max(key for key in evidence.contigs if key <= LAST_HUMAN))
    if count > HUMAN_AUTOSOMES:
        engine.journal.note(
            f"The chromosome codes are not human, so every number up to {count} is an autosome "
            "(--autosome-num N makes N+1 to N+4 X, Y, XY and MT)"
        )
    if count > HUMAN_AUTOSOMES or not (coded or {"X", "Z"} & set(keys)):
        last = sorted(key for key in evidence.contigs if 0 < key <= count)[-len(AFTER_AUTOSOMES) :]
        if found := evidence.sex_chromosome([number for number in last if number in numbers]):
            number, hemizygous = found
            raise PopstructError(
                f"chromosome {number} is a sex chromosome, since {hemizygous} are almost never heterozygous on it; "
                f"give --autosome-num {number - 1} if it follows the autosomes, or leave it out with --chr, or "
                "analyse it with --all-chromosomes"
            )
    settled = count > HUMAN_AUTOSOMES or coded
    return replace(genotypes, karyotype=replace(karyotype, autosome_count=count if settled else None))


def _count_by_calls(evidence: Evidence, highest: int) -> int:
    """For numbers that a human file could have."""
    if any(each in evidence.contigs and evidence.is_diploid(each, absent_in_females=each == Y) for each in (Y, MT)):
        return highest
    if not {Y, MT} & set(evidence.contigs) and 23 in evidence.contigs and evidence.lacks_hemizygotes(23):
        evidence.engine.journal.warn(
            "chromosome 23 is taken for the human X, though its calls show no male; if it is an autosome, give "
            "--autosome-num N with the species' number of autosomes"
        )
    return HUMAN_AUTOSOMES


def on_chromosomes(genotypes: Genotypes, choice: str) -> Mask:
    """Which variants lie on the chromosomes of a list such as 1,3-9,X. In a human file 23 and X are the same."""
    names = genotypes.variants.contig_names
    keys, roles, codes = _keys(names), contig_roles(genotypes), _codes(_autosome_count(genotypes))
    known, wanted, ranges = set(keys), set[int | str](), []
    for item in filter(None, re.split(r"[,\s]+", re.sub(r"\s*-\s*", "-", choice))):
        key, ends = _key(item), list(map(_key, item.split("-")))
        if key in known or len(ends) != 2 or not isinstance(ends[0], int):
            ranges += [range(key, key + 1)] if isinstance(key, int) else []
            wanted.add(key)
            continue
        last = next((number for number in sorted(codes) if codes[number] == ends[1]), ends[1])
        if not isinstance(last, int) or last < ends[0]:
            raise UsageError(f"--chr {item} is neither a contig of the input nor a range from low to high, such as 3-9")
        ranges.append(range(ends[0], last + 1))

    def in_ranges(key: int | str) -> bool:
        return isinstance(key, int) and any(key in each for each in ranges)

    wanted |= {role for number, role in codes.items() if in_ranges(number)}
    chosen = [key in wanted or role in wanted or in_ranges(key) for key, role in zip(keys, roles, strict=True)]
    if not any(chosen):
        raise PopstructError(f"--chr {choice} names no chromosome of the input, which has {examples(names, 30)}")
    return genotypes.variants.by_contig(np.array(chosen))
