"""Choices and defaults that the command line and the methods share. Free of NumPy, so that --help stays quick."""

from typing import Literal

Scale = Literal["patterson", "binomial", "none"]
Solver = Literal["auto", "exact", "iterative"]
Missing = Literal["auto", "mean", "model"]
Absent = Literal["auto", "reference", "missing"]
Field = Literal["auto", "GT", "DS", "GP", "PL", "GL"]
Estimator = Literal["shriner", "patterson"]
FstEstimator = Literal["hudson", "wright"]
KinshipMethod = Literal["king", "adjusted"]
Preset = Literal["split", "island", "lattice"]

DEFAULT_PCS = 10
RUN_MAF = 0.05
MOST_LISTED = 10**6
"""Variants that a .removed.tsv names for one reason. The rare variants of a whole genome would take gigabytes."""
DEFAULT_R2 = 0.2
DEFAULT_ALPHA = 0.05
ANALYSIS_SEED = 1
SECOND_DEGREE, THIRD_DEGREE = 0.0884, 0.0442
"""The usual lower bounds of kinship, as users type them."""

TEST_TITLES = {
    "tw_shriner": "Tracy-Widom (Shriner)",
    "tw_patterson": "Tracy-Widom (Patterson)",
    "map": "MAP",
    "signflip": "Sign-flip",
}
SCAN_Q = 0.05
"""The false discovery rate at which `scan` and its plot name variants."""
