"""The figures that Shriner (2012) prints, and the models that they belong to."""

from dataclasses import dataclass

from popstruct_cli.simulate.designs import Design

STATED_SITES = 10_000
SPLIT, THREE_SPLIT = Design(), Design(n_populations=3)
ADMIXED = Design(admixed=True)
BY_HAPLOTYPE = Design(admixed=True, per_haplotype=True)
THREE_BY_HAPLOTYPE = Design(admixed=True, n_populations=3, per_haplotype=True)


@dataclass(frozen=True)
class Row:
    time: float
    """Of the younger split."""
    fst: tuple[float, ...]
    """Of the two populations; of three, the first against the third and the second against the third."""
    patterson_n: tuple[float, ...]
    patterson_pcs: float
    shriner_n: tuple[float, ...]
    shriner_pcs: float


TABLES = {
    1: [
        Row(1, (0.117,), (17.6, 4637.3), 1.32, (16.0, 189.8), 1),
        Row(0.1, (0.025,), (334.3, 4744.4), 1.18, (124.2, 190.0), 1),
        Row(0.01, (0.006,), (3598.9, 4705.5), 1.09, (188.5, 189.9), 0),
        Row(0.001, (0.003,), (4711.9, 4765.5), 0.09, (190.9, 190.0), 0),
        Row(0, (0.000,), (4730.8, 4783.3), 0.06, (190.9, 190.1), 0),
    ],
    2: [
        Row(1, (0.117,), (5394.4, 8601.9), 3.11, (842.4, 894.1), 1),
        Row(0.1, (0.025,), (8953.0, 9173.2), 1.60, (898.5, 899.9), 0),
        Row(0.01, (0.006,), (9602.7, 9622.4), 0.15, (904.7, 904.0), 0),
        Row(0.001, (0.003,), (9762.0, 9780.3), 0.00, (906.1, 905.4), 0),
    ],
    3: [
        Row(1, (0.341, 0.218), (5.9, 14.6, 3687.9), 4.43, (5.8, 13.8, 274.7), 2),
        Row(0.1, (0.049, 0.029), (149.5, 639.6, 4747.0), 2.85, (99.2, 202.8, 279.4), 2),
        Row(0.01, (0.016, 0.007), (1324.5, 4004.5, 4475.7), 3.37, (243.6, 277.2, 278.4), 1),
        Row(0.001, (0.006, 0.003), (3880.1, 4569.0, 4607.4), 1.52, (277.5, 279.6, 278.9), 0),
        Row(0.0001, (0.003, 0.003), (4707.4, 4744.5, 4778.4), 0.27, (281.0, 280.3, 279.5), 0),
    ],
    4: [
        Row(1, (0.341, 0.218), (1367.5, 6107.3, 7227.5), 15.63, (575.6, 857.5, 875.9), 2),
        Row(0.1, (0.049, 0.029), (8043.1, 8549.5, 8597.4), 6.25, (888.4, 893.5, 893.2), 0),
        Row(0.01, (0.016, 0.007), (8958.3, 9005.5, 9027.1), 1.98, (898.6, 898.3, 897.7), 0),
        Row(0.001, (0.006, 0.003), (9245.9, 9265.1, 9282.7), 0.21, (901.4, 900.8, 900.1), 0),
        Row(0.0001, (0.003, 0.003), (9602.1, 9620.2, 9637.4), 0.01, (904.7, 904.0, 903.4), 0),
    ],
}
PHASE_CHANGE = {
    "100 + 100": {"map": 0.0044, "tw_shriner": 0.01},
    "100 admixed": {"map": 0.08, "tw_shriner": 0.6},
    "1,000 admixed": {"map": 0.013, "tw_shriner": 0.05},
}
"""The least F_ST that each test detects."""
ALTERED_MAP_SENSITIVITY = {"eigenvalues set to 1": 1, "eigenvectors permuted": 0}
HAPMAP_PCS = {"tw_patterson": 36, "tw_shriner": 5, "map": 13}
