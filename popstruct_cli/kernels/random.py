"""Random numbers for kernels, which cannot use numba's own."""

import numpy as np

from popstruct_cli.kernels.jit import helper

GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@helper
def random_bits(seed: int, counter: int) -> np.uint64:
    """Output number `counter` of the SplitMix64 stream that starts at `seed`. Give each stream a random seed."""
    bits = np.uint64(seed) + np.uint64(counter) * GOLDEN
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)
