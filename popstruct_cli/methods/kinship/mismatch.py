"""Relatives of inbred and pseudo-haploid samples, to which KING is blind.

Were one allele read at each variant, a pair would mismatch less than two strangers by the share that is their kinship.
The strangers here are a sample's nearest ones, so that no axis of ancestry is needed.
"""

from collections.abc import Iterator

import numpy as np

from popstruct_cli.core.arrays import Floats, Indices, Mask
from popstruct_cli.core.choices import SECOND_DEGREE
from popstruct_cli.core.rows import even_spans
from popstruct_cli.methods.factors.whitened import PairValues, Whitened

NEAREST_STRANGER = 7
"""Few samples have so many close relatives."""
CLIQUE, EVEN, SAME_LINE = 4, 0.6, 0.8
"""A smaller population shows as at least four samples of which every two share about as much, as only a sibship
without its parents would. Pairs in it are relatives only if they are nearly one line."""
STANDARD_ERRORS = 5
DRIFTED_HETEROZYGOSITY = 0.05, 0.6
"""Of an outbred sample's among the same strangers. In between lie the samples of small demes, such as wild lizards at
0.03 to 0.4, who are as alike as kin without being so. Maize lines have under 0.05."""
TILE, BAND = 768, 256
"""Samples compared at once where K is not held, and rows at once."""


def is_blind_to_king(whitened: Whitened) -> Mask:
    if (data := whitened.covariance.data).genotypes.kind:
        return data.hidden_from_king
    return whitened.outbred_noise < whitened.noise / 2


def tiles_among(rows: Indices) -> Iterator[Indices]:
    """Sets of these samples, such that each pair is in one at least."""
    parts = [rows[span] for span in even_spans(len(rows), TILE // 2)]
    for number, part in enumerate(parts):
        yield from (np.append(earlier, part) for earlier in parts[:number] or [part[:0]])


def pairs_by_mismatch(start: Whitened) -> PairValues:
    """What kinship adds to the entries of close pairs, of which one at least is blind to KING."""
    covariance, blind, found = start.covariance, is_blind_to_king(start), PairValues()
    if not blind.any():
        return found
    for rows in [np.arange(len(blind))] if covariance.is_held else tiles_among(np.flatnonzero(blind)):
        found = found.joined(_in_tile(start, rows, blind[rows]).renumbered(rows))
    return found


def _in_tile(start: Whitened, rows: Indices, blind: Mask) -> PairValues:
    if (rank := min(NEAREST_STRANGER, len(rows) // 3)) < 2:
        return PairValues()
    matrix, rate, bands = start.covariance.among(rows), start.calls.rate[rows], even_spans(len(rows), BAND)
    haploid = ((start.noise + start.outbred_noise) / start.calls.noise_factor)[rows]
    error = np.sqrt(start.calls.noise_factor[rows] / np.sqrt(start.covariance.n_variants))

    def mismatch(band: slice) -> Floats:
        values = haploid[band, None] + haploid - 2 * matrix[band] / rate[band, None] / rate
        values[np.arange(len(values)), np.r_[band]] = 0
        return values

    # With a margin for its error, a poorly called sample is not everybody's nearest by chance.
    def surely(band: slice) -> Floats:
        return mismatch(band) * (1 + error[band, None] * error)

    strangers = np.concatenate([np.partition(surely(band), rank)[:, rank] for band in bands])
    fair = np.ones(len(rows), np.bool_)
    if not start.covariance.data.genotypes.kind:  # uncertain genotypes hide heterozygotes, so a lack is no drift
        heterozygosity = 2 * (start.outbred_noise / start.calls.noise_factor)[rows] / np.maximum(strangers, 1e-9)
        blind = blind & (heterozygosity < DRIFTED_HETEROZYGOSITY[0])
        fair = blind | (heterozygosity > DRIFTED_HETEROZYGOSITY[1])
    nearest = np.concatenate([np.argpartition(surely(band), CLIQUE - 1)[:, :CLIQUE] for band in bands])
    one, other = (nearest[:, side] for side in np.tril_indices(CLIQUE, -1))
    closeness = strangers[:, None] - haploid[one] - haploid[other] + 2 * matrix[one, other] / rate[one] / rate[other]
    in_deme, found = closeness.min(axis=1) > EVEN * closeness.max(axis=1), PairValues()
    for band in bands:
        expected = (strangers[band, None] + strangers) / 2
        shared = (expected - mismatch(band)) / 2
        least = np.maximum(SECOND_DEGREE, (STANDARD_ERRORS + 1) * error[band, None] * error) * expected / 2
        least[in_deme[band, None] & in_deme] = SAME_LINE / 2 * expected[in_deme[band, None] & in_deme]
        wanted = (shared > least) & (blind[band, None] | blind) & (np.r_[band][:, None] > np.arange(len(rows)))
        wanted &= fair[band, None] & fair
        later, earlier = np.nonzero(wanted)
        found = found.joined(PairValues(band.start + later, earlier, shared[wanted]))
    return found
