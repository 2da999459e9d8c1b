"""The choice of tests, which `run` and `power` share."""

from typing import Annotated

from popstruct_cli.cli.options import option
from popstruct_cli.core.choices import TEST_TITLES
from popstruct_cli.core.errors import UsageError

ALL_TESTS = ",".join(TEST_TITLES)
Tests = Annotated[str, option(f"Any of {', '.join(TEST_TITLES)}, with commas between them; or 'none'.", "LIST")]


def parse_tests(text: str) -> tuple[str, ...]:
    names = {name.strip().lower() for name in text.split(",")}
    if names != {"none"} and (unknown := sorted(names - set(TEST_TITLES))):
        raise UsageError(f"--tests: {unknown[0]!r} is not one of {', '.join(TEST_TITLES)}")
    return tuple(name for name in TEST_TITLES if name in names)
