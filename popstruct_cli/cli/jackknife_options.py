"""The option of the commands that give block-jackknife errors."""

from typing import Annotated

from popstruct_cli.cli.options import option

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
