"""The decorator that makes a command of a function."""

import dataclasses
import functools
import inspect
import math
import re
from collections.abc import Callable
from typing import Any

from popstruct_cli.cli.job import Writes, start_job
from popstruct_cli.cli.options import General, LargeRuns
from popstruct_cli.core.errors import UsageError


def command_with(
    *outputs: str, draws_seed: bool = False, piecemeal: bool = False
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Make a command of a function whose first parameter is the Job.

    Any other parameter that is a dataclass becomes one option per field. `Writes` explains the other arguments.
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
            for key, value in values.items():
                if isinstance(value, float) and not math.isfinite(value):
                    raise UsageError(f"--{key.replace('_', '-')} {value} is not a finite number")
            if values.get("pops_column") is not None and not values["pops"]:
                raise UsageError("--pops-column chooses a column of --pops FILE, which is not given")

            def gather(group: Any) -> Any:
                return group(**{field.name: values[field.name] for field in dataclasses.fields(group)})

            name = function.__module__.partition(".commands.")[2].partition(".")[0].replace("_", "-")
            large = gather(LargeRuns) if LargeRuns in common else LargeRuns()
            with start_job(name, gather(General), large, values, Writes(outputs, piecemeal), draws_seed) as job:
                arguments = {each.name: values[each.name] for each in plain}
                function(job, **arguments, **{key: gather(group) for key, group in groups.items()})

        parameters = [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in plain + shared]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        run.__doc__ = re.sub(r"(?<=\S)\n(?=\S)", " ", inspect.getdoc(function) or "")  # --help would keep the line ends
        return run

    return decorate
