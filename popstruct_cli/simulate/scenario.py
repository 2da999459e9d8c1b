"""What a coalescent scenario gives, and the random draws and names that scenarios share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from popstruct_cli.core.arrays import Floats, Indices, Table
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.engine.passes import Engine
from popstruct_cli.engine.resources import Resources
from popstruct_cli.simulate.differentiation import Fst


@dataclass(frozen=True)
class Simulation:
    genotypes: Genotypes
    """Allele 1 is the derived one. The calls may be made as they are read."""
    ancestry: Table
    """Columns of the truth table beyond the population, with a row per sample."""
    fst: dict[str, Fst]


class Scenario(ABC):
    @property
    @abstractmethod
    def true_pcs(self) -> int: ...

    @abstractmethod
    def simulate(self, seed: int, engine: Engine) -> Simulation: ...

    def genotypes(self, seed: int) -> Genotypes:
        """Held in memory, and made on one thread."""
        engine = Engine(Resources.choose(threads=1))
        return engine.hold(self.simulate(seed, engine).genotypes)


def stream(seed: int, *key: int) -> np.random.Generator:
    """Independent random numbers for each key, so that no result depends on the order of the work."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def kernel_seeds(random: np.random.Generator, count: int) -> Indices:
    return random.integers(2**63, size=count)


def population_names(count: int) -> list[str]:
    return [f"POP{number + 1}" for number in range(count)]


def balding_nichols(ancestral: Floats, fst: float, shape: tuple[int, int], random: np.random.Generator) -> Floats:
    """Frequencies that have drifted from the ancestral ones, with this Hudson's F_ST between any two draws."""
    spread = (1 - fst) / fst
    return random.beta(ancestral * spread, (1 - ancestral) * spread, shape)
