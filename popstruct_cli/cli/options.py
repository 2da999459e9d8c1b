"""Options that several commands share, each defined once, and the decorator that gives them to a command."""

import dataclasses
import functools
import inspect
import math
import re
from collections.abc import Callable
from typing import Annotated, Any

import typer

from popstruct_cli.core.choices import DEFAULT_PCS, Scale, Solver
from popstruct_cli.core.errors import UsageError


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
    option(f"Number of PCs. Default: {DEFAULT_PCS}, or all there are if fewer.", "K", min=1, show_default=False),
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
POPS_HELP = "A table of populations: each row has an IID, with or without its FID, and then a label."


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
        str | None, option("Where the iterative solver saves its state. Default: --out.", "PREFIX", LARGE)
    ] = None
    checkpoint_every: Annotated[float, option("Seconds between checkpoints.", "SECONDS", LARGE, min=0)] = 120


def command_with(*outputs: str, draws_seed: bool = False) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Make a command of a function whose first parameter is the Job.

    Any other parameter that is a dataclass becomes one option per field. `outputs` are the suffixes of the files that
    --out always gives, which are checked before the work starts.
    """

    def decorate(function: Callable[..., None]) -> Callable[..., None]:
        own = list(inspect.signature(function).parameters.values())[1:]
        groups: dict[str, Any] = {
            each.name: each.annotation for each in own if dataclasses.is_dataclass(each.annotation)
        }
        common = (General, LargeRuns) if "source" in groups else (General,)
        plain = [each for each in own if each.name not in groups]
        shared = [
            each for group in (*groups.values(), *common) for each in inspect.signature(group).parameters.values()
        ]

        @functools.wraps(function)
        def run(**values: Any) -> None:
            from popstruct_cli.cli.job import start_job

            for key, value in values.items():
                if isinstance(value, float) and not math.isfinite(value):
                    raise UsageError(f"--{key.replace('_', '-')} {value} is not a finite number")

            def gather(group: Any) -> Any:
                return group(**{field.name: values[field.name] for field in dataclasses.fields(group)})

            module = function.__module__.rpartition(".")[2]
            name = "simulate" if module.startswith("simulate_") else module.replace("_", "-")
            large = gather(LargeRuns) if LargeRuns in common else LargeRuns()
            with start_job(name, gather(General), large, values, outputs, draws_seed) as job:
                arguments = {each.name: values[each.name] for each in plain}
                function(job, **arguments, **{key: gather(group) for key, group in groups.items()})

        parameters = [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in plain + shared]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate
