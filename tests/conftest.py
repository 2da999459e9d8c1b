import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Tests run side by side, and every kernel checks its indices.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")
pytest.register_assert_rewrite("tests.support")

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def engine():
    from popstruct_cli.engine.passes import Engine
    from popstruct_cli.engine.resources import Resources

    return Engine(Resources(threads=2, memory=2**33))


@pytest.fixture(scope="session")
def hapmap3():
    """The folder with hapmap3.bed, populations.tsv, expected.tsv and prune/."""
    from tests.support import unavailable

    folder = os.environ.get("POPSTRUCT_HAPMAP3")
    if not folder or not Path(folder, "hapmap3.bed").exists():
        unavailable("POPSTRUCT_HAPMAP3 does not name a folder with the HapMap3 panel")
    return Path(folder)
