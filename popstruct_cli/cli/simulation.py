"""What the simulations share on the command line."""

import math
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Literal

from popstruct_cli.cli.job import Job
from popstruct_cli.cli.number_lists import integers
from popstruct_cli.cli.options import flag, option

if TYPE_CHECKING:
    from popstruct_cli.core.arrays import Table
    from popstruct_cli.core.genotypes import Genotypes
    from popstruct_cli.simulate.scenario import Scenario
    from popstruct_cli.simulate.unlinked import Snps

DEFAULT_SITES = 10_000

Sites = Annotated[int, option("Number of unlinked SNPs.", "N", min=1)]
Placement = Literal["per-tree", "by-length"]
Mutations = Annotated[
    Placement, option("One SNP on every tree, as Shriner has it, or SNPs in proportion to tree length, as in genomes.")
]
Panel = Annotated[
    str | None,
    option("Keep only SNPs that vary in a discovery panel with this many genomes of each population.", "N,N"),
]
Bottlenecks = Annotated[
    str | None,
    option("For each split, the chance that two lineages of the departing branch coalesce as it is founded.", "P,P"),
]
Haploid = Annotated[bool, flag("--haploid", "Each sample is one genome, written as homozygous calls.")]
BETA_HELP = (
    "For each source but the last, the two shapes of its Beta share of what earlier sources leave. "
    "Default: Shriner's 10.18,2.84 for two sources, and 0.8,7.2,12,12 for three."
)
Beta = Annotated[str | None, option(BETA_HELP, "A,B")]
PerHaplotype = Annotated[
    bool, flag("--per-haplotype", "Draw admixture proportions for each haplotype, not for each individual.")
]


def snps_of(sites: int, mutations: Placement, panel: str | None) -> "Snps":
    from popstruct_cli.simulate.unlinked import Snps

    return Snps(sites, mutations == "by-length", integers("--panel", panel))


def write_with_truth(job: Job, genotypes: "Genotypes", ancestry: "Table") -> None:
    samples = genotypes.samples
    job.write_table(".truth.tsv", {**samples.id_columns, "population": samples.fid, **ancestry})
    job.write_genotypes(genotypes)


def write_simulation(job: Job, scenario: "Scenario") -> None:
    job.expect_genotypes()
    simulation = scenario.simulate(job.seed, job.engine)
    genotypes = simulation.genotypes
    write_with_truth(job, genotypes, simulation.ancestry)
    job.facts["true_pcs"] = scenario.true_pcs
    job.facts["fst"] = {
        group: {kind: None if math.isnan(value) else value for kind, value in asdict(fst).items()}  # JSON has no NaN
        for group, fst in simulation.fst.items()
    }
    job.answer = f"Simulated {genotypes.shape_text}; the true number of PCs is {scenario.true_pcs}"
    if (fst := simulation.fst.get("all")) and not math.isnan(fst.hudson):
        job.answer += f", and Hudson's F_ST is {fst.hudson:.4f}"
