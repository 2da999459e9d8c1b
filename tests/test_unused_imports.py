import subprocess
import sys

SCRIPT = """
import sys
import numpy as np
from popstruct_cli.cli.unused_imports import defer_numpy_tools
defer_numpy_tools()
import scipy.special
print([name for name in ("numpy.f2py", "numpy.testing") if name in sys.modules])
print(np.testing.assert_equal is sys.modules["numpy.testing"].assert_equal)
"""


def test_numpy_s_tools_are_loaded_when_they_are_used_and_not_with_scipy():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("[]\nTrue\n", "")
