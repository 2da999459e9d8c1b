"""The cache of machine code, and the checks that the code keeps."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from popstruct_cli.core.calls import Block
from popstruct_cli.core.errors import KernelError
from popstruct_cli.core.text import LENGTH_BITS, TextColumn
from popstruct_cli.kernels.genotype import calls
from popstruct_cli.kernels.parse import text
from tests.support import ROOT

COUNT = """
import sys
from popstruct_cli.core.text import TextColumn
from popstruct_cli.kernels.parse.text import count_byte
print(count_byte(TextColumn.of(["a,b", ",,"]), ord(",")).tolist(), "compiled" if "numba" in sys.modules else "cached")
"""


def python(script, **variables):
    variables |= {"PYTHONPATH": os.getcwd(), "XDG_CACHE_HOME": os.getcwd(), "TMPDIR": os.getcwd()}
    variables["PYTHONDONTWRITEBYTECODE"] = "1"
    done = subprocess.run([sys.executable, "-c", script], env=os.environ | variables, capture_output=True, text=True)
    return (done.stdout + done.stderr).strip()


def test_code_is_compiled_again_when_anything_that_shapes_it_changes():
    shutil.copytree(ROOT / "popstruct_cli", "popstruct_cli")
    assert python(COUNT, NUMBA_DISABLE_JIT="1") == "[1, 2] compiled"
    assert python(COUNT, NUMBA_NUM_THREADS="1") == "[1, 2] cached"
    assert python(COUNT, NUMBA_OPT="1") == "[1, 2] compiled"

    constants = Path("popstruct_cli/core/text.py")
    constants.write_text(constants.read_text().replace("LENGTH_BITS = 24", "LENGTH_BITS = 20"))
    assert python(COUNT) == "[1, 2] compiled"

    Path("numba").mkdir()
    Path("numba/__init__.py").write_text("raise SystemExit('the other numba was asked')")
    Path("numba/_version.py").write_text("version = '99'")
    assert python(COUNT) == "the other numba was asked"


def test_parsers_check_their_indices_in_every_build():
    beyond = TextColumn(b"abab", np.array([2, 4 << LENGTH_BITS | 2]))
    with pytest.raises(KernelError, match="_parse_integers"):
        text.parse_integers(beyond)
    with pytest.raises(KernelError, match="_mark_changes"):  # in a helper
        text.run_starts(beyond)


def test_other_kernels_check_their_indices_in_the_checked_build_alone(pytestconfig):
    # The row lies in a larger array, so that reading past its end is harmless.
    block = Block(np.zeros((100, 2), np.uint8)[:1], 400, 0)
    if pytestconfig.getoption("--production-kernels"):
        assert (calls.unpack(block) == 2).all()
    else:
        with pytest.raises(KernelError, match="_decode"):
            calls.unpack(block)


def test_a_failed_check_ends_in_one_line():
    script = """
import sys
from popstruct_cli.cli import app
from popstruct_cli.core.text import TextColumn
from popstruct_cli.kernels.parse import text
import numpy as np
app.build_app = lambda names: text.parse_integers(TextColumn(b"1", np.array([9])))
app.main()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("popstruct: error: an index was out of bounds") and done.stderr.count("\n") == 1


def test_a_kernel_refuses_a_strided_array_even_after_a_contiguous_one():
    packed = np.full((4, 2), 255, np.uint8)
    assert calls.count_codes(Block(packed, np.int32(8), 0))[:, 3].tolist() == [8] * 4
    with pytest.raises(ValueError, match="C-contiguous"):
        calls.count_codes(Block(packed[::2], np.int32(8), 0))
