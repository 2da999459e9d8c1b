"""Choices of fst and expect that the command line and the methods share. Free of NumPy, like `choices`."""

from typing import Literal

FstEstimator = Literal["hudson", "wright"]
Preset = Literal["split", "island", "lattice"]
