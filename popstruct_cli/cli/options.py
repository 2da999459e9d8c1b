"""Options that several commands share, each defined once."""

import dataclasses
import re
from typing import Annotated, Any

import typer

from popstruct_cli.core.choices import DEFAULT_PCS, MOST_LISTED, Scale, Solver


def option(help: str, metavar: str | None = None, panel: str | None = None, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel=panel, **settings)


def flag(name: str, help: str, panel: str | None = None) -> Any:
    """A switch with no --no- form."""
    return option(help, None, panel, name)


def parse_size(text: str) -> int:
    match = re.fullmatch(r"(\d+\.?\d*)\s*([KMGT]?)(?:I?B)?", text.strip().upper())
    if not match or not float(match[1]):
        raise typer.BadParameter(f"{text!r} is not a size such as 500M or 2G")
    return int(float(match[1]) * 1024 ** (1 + "KMGT".index(match[2] or "M")))


def parse_probability(text: str) -> float:
    if not 0 < (value := float(text)) < 1:
        raise typer.BadParameter(f"{text} is not between 0 and 1")
    return value


GENERAL, LARGE = "General", "Large runs"

Pcs = Annotated[
    int | None,
    option(
        f"Number of PCs. Default: {DEFAULT_PCS}, or all there are if fewer; in `run`, more if more are real.",
        "K",
        min=1,
        show_default=False,
    ),
]
ScaleOption = Annotated[Scale, option("How each variant is standardised.")]
SolverOption = Annotated[
    Solver, option("exact gives every eigenvalue to 1e-5; iterative is quicker and leaner for many samples.")
]
Alpha = Annotated[float, option("Significance level.", "P", parser=parse_probability)]
BlockCm = Annotated[
    float | None,
    option(
        "Length of a jackknife block; without a genetic map, 1 Mb counts as 1 cM. Default: 5, or less where that "
        "gives too few blocks.",
        "CM",
        min=1e-6,
        max=1e6,
    ),
]
ListAll = Annotated[
    bool, flag("--list-all", f"Name each variant in .removed.tsv, even where one reason drops over {MOST_LISTED:,}.")
]
POPS_HELP = "A table of populations: each row has an IID, with or without its FID, and then a label. Repeatable."
POPS_COLUMN_HELP = "The title of the column of --pops that holds the labels."


@dataclasses.dataclass(frozen=True)
class General:
    out: Annotated[
        str | None, option("Write files that start with PREFIX, and nothing to standard output.", "PREFIX", GENERAL)
    ] = None
    threads: Annotated[
        int | None, option("Most threads to use. Default: the job's allocation, else up to 4.", "N", GENERAL, min=1)
    ] = None
    memory: Annotated[
        int | None,
        option("Most memory to use, such as 2G. A bare number is megabytes.", "SIZE", GENERAL, parser=parse_size),
    ] = None
    seed: Annotated[int | None, option("Seed for everything random.", "N", GENERAL, min=0)] = None
    quiet: Annotated[bool, flag("--quiet", "Print only warnings and errors.", GENERAL)] = False


@dataclasses.dataclass(frozen=True)
class LargeRuns:
    """Given to every command that reads genotypes."""

    scheduler: Annotated[
        str | None,
        option("Run the passes on this Dask cluster: an address, or a scheduler file.", "ADDRESS|FILE", LARGE),
    ] = None
    slurm: Annotated[
        int | None, option("Run the passes on N Slurm jobs, each with --threads cores.", "N", LARGE, min=1)
    ] = None
    slurm_option: Annotated[
        list[str] | None,
        option("An sbatch option for those jobs, such as --partition=short. Repeatable.", "OPTION", LARGE),
    ] = None
    checkpoint: Annotated[
        str | None, option("Where kinship and the iterative solver save their state. Default: --out.", "PREFIX", LARGE)
    ] = None
    checkpoint_every: Annotated[float, option("Seconds between checkpoints.", "SECONDS", LARGE, min=0)] = 120
