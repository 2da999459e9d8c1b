"""Keeping memory back from one step for a later one."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from popstruct_cli.engine.passes import Engine
from popstruct_cli.engine.resources import Resources


@dataclass(frozen=True)
class _Reserving(Resources):
    reserved: int = 0

    def free(self) -> int:
        return super().free() - self.reserved


@contextmanager
def set_aside(engine: Engine, n_bytes: int) -> Iterator[None]:
    """Work inside does not take these bytes, and its refusals name an amount that includes them."""
    whole = engine.resources
    if n_bytes:
        engine.resources = _Reserving(**vars(whole), reserved=n_bytes)
    try:
        yield
    finally:
        engine.resources = whole
