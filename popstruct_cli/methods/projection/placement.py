"""Making a model of a PCA, and placing samples on its axes."""

from dataclasses import dataclass

import numpy as np

from popstruct_cli.core.arrays import Floats, Indices, Mask, Strings
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.core.model import Axes, Members, Model, Sites
from popstruct_cli.core.samples import Samples, strings
from popstruct_cli.engine.passes import Engine
from popstruct_cli.methods.pca.components import Pca
from popstruct_cli.methods.pca.matrix import GenotypeMatrix
from popstruct_cli.methods.pca.standardise import matrix_of
from popstruct_cli.methods.projection.absent import tested_for_coverage
from popstruct_cli.methods.projection.errors import error_bytes, fits_with_errors
from popstruct_cli.methods.projection.least_squares import MIN_SAMPLES, Fits, least_fitting_bytes
from popstruct_cli.methods.projection.listed_calls import ListedCalls, listed_fits
from popstruct_cli.methods.projection.recognition import Fingerprints, namesakes, search_bytes
from popstruct_cli.methods.projection.relatives import MAX_RELATIVES, KnownRelatives, Relatives, known_relatives
from popstruct_cli.methods.projection.shrinkage import independent_variants, shrinkage_factors
from popstruct_cli.methods.projection.sketch import least_response_bytes, responses_of
from popstruct_cli.methods.projection.study import AS_CALLED, LISTED_ONLY, Study


@dataclass(frozen=True)
class Projection:
    samples: Samples
    scores: Floats
    """Shape (samples, PCs), on the scale of the eigenvectors. NaN where the calls are too few."""
    calls: Indices
    closest: Indices
    """The fitted sample that each one is, or is closely related to; −1 for none."""
    shared: Floats
    """The share of the genome in common with that sample: exactly 1 for the sample itself."""
    errors: Floats
    """The scores' standard errors, about the mean of all genomes with the sample's ancestry."""
    completeness: Floats
    """The share of a diploid's alleles, at all the model's variants, that placed the sample."""
    absent: Strings
    """What its absent sites were taken for."""

    @property
    def in_fit(self) -> Mask:
        return self.shared == 1

    @property
    def related(self) -> Mask:
        """To a fitted sample, without being one."""
        return (self.closest >= 0) & ~self.in_fit

    @property
    def unplaced(self) -> Mask:
        return np.isnan(self.scores[:, 0])


def model_bytes(n_samples: int, n_variants: int, n_pcs: int) -> int:
    return (16 * n_pcs + 40) * n_samples + (12 * n_pcs + 80) * n_variants


def placing_bytes(n_samples: int, n_members: int, n_variants: int, n_pcs: int, engine: Engine) -> int:
    """The least that `project` takes beside the model."""
    recognising = least_response_bytes(n_variants, engine) + search_bytes(n_members, engine)
    fitting = least_fitting_bytes(n_pcs, engine) + MIN_SAMPLES * error_bytes(n_pcs, engine.resources.threads)
    return fitting + recognising + 8 * (7 * n_pcs + 3 * MAX_RELATIVES + 12) * n_samples


def model_of(pca: Pca) -> Model:
    data, spectrum = pca.data, pca.spectrum
    shrinkage = shrinkage_factors(spectrum, pca.vectors, data.gram_diagonal)
    axes = Axes(spectrum, (data.shape[1] * spectrum.values) ** -0.5, np.zeros(len(spectrum)), shrinkage, 1 - shrinkage)
    return build_model(data, pca.loadings(), axes, pca.vectors, np.ones(data.shape[0]))


def build_model(data: GenotypeMatrix, loadings: Floats, axes: Axes, scores: Floats, weight: Floats) -> Model:
    """Until `with_sketch` adds one, it serves only with known relatives or without the correction."""
    n_samples, n_variants = data.shape
    data.engine.resources.enter(loadings, model_bytes(n_samples, n_variants, loadings.shape[1]))
    sites = Sites.without_sketch(data.genotypes.variants, data.mean, data.divisor, loadings)
    members = Members(data.genotypes.samples, scores, weight, np.empty((n_samples, 0), np.int8), np.zeros(n_samples))
    return Model(sites, axes, members)


def project(
    model: Model,
    sites: Sites,
    genotypes: Genotypes,
    engine: Engine,
    correct: bool = True,
    known: KnownRelatives | None = None,
    absent: str = AS_CALLED,
) -> Projection:
    """Place samples by least squares. `sites` are the model's rows for the variants of `genotypes`, in their order.

    The correction takes fitted relatives from `known`, or else finds them by the model's sketch.
    """
    n_samples, axes, listed = genotypes.n_samples, model.axes, absent == LISTED_ONLY
    data = (ListedCalls if listed else matrix_of)(genotypes, sites.mean, sites.divisor, engine)
    # The fit predicts the calls that are missing, and so the product with the loadings over all the model's variants.
    to_scores = model.sites.loadings.T @ model.sites.loadings * axes.scale
    fits, errors = Fits.empty(n_samples, len(to_scores)), np.empty((n_samples, len(to_scores)))
    for batch, part, covariance in (listed_fits if listed else fits_with_errors)(data, sites.loadings):
        fits.put(batch, part)
        errors[batch] = np.sqrt(np.maximum((covariance @ to_scores * to_scores).sum(axis=1), 0))
    scores, relatives = fits.coefficients @ to_scores - axes.offset, Relatives.none(n_samples)
    if correct:
        relatives = _relatives(data, fits, sites, model, known)
        pull, divisor = _correction(relatives, model)
        scores, errors = (scores - pull) / divisor, errors / divisor
    calls = data.listed_by_sample if isinstance(data, ListedCalls) else fits.calls
    # A call gives one allele and not two if it is known to be variant, or if the sample is haploid.
    haploid = not data.genotypes.kind and data.heterozygous_by_sample == 0
    alleles = np.where(listed | haploid, 1, 2) * fits.calls
    closest, how = np.where(relatives.shared > 0, relatives.member[:, 0], -1), strings([absent] * n_samples)
    completeness = alleles / (2 * len(model.sites.mean))
    return Projection(genotypes.samples, scores, calls, closest, relatives.shared, errors, completeness, how)


def project_study(model: Model, study: Study, engine: Engine, correct: bool = True) -> Projection:
    """Each sample in the way that its absent sites call for."""
    sites = study.sites(model.sites)
    absent = tested_for_coverage(study, sites, engine).absent
    groups = {kind: np.flatnonzero(absent == kind) for kind in dict.fromkeys(absent)}
    parts = [
        project(model, sites, study.genotypes.take_samples(rows), engine, correct, None, kind)
        for kind, rows in groups.items()
    ]
    if len(parts) == 1:
        return parts[0]
    order = np.argsort(np.concatenate(list(groups.values())))
    columns = zip(*(list(vars(part).values())[1:] for part in parts), strict=True)
    return Projection(study.genotypes.samples, *(np.concatenate(column)[order] for column in columns))


def _relatives(data: GenotypeMatrix, fits: Fits, sites: Sites, model: Model, known: KnownRelatives | None) -> Relatives:
    samples, members, per_variant = data.genotypes.samples, model.members, 1 / len(model.sites.mean)
    # The variance of a stranger's share with all the model's variants called, and what fewer calls add to it.
    usual = np.fmax(1 / independent_variants(model.axes, len(members.samples)), per_variant)
    from_gaps = 1 / np.maximum(fits.calls, 1) - per_variant
    if known is not None:
        relatives = known_relatives(known, samples, members.samples, usual + from_gaps)
    elif members.n_stripes:
        prints, namesake = Fingerprints(members, data.engine), namesakes(samples, members.samples)
        chance, relatives = max(usual, prints.usual_chance()) + from_gaps, Relatives.none(len(samples))
        for batch, responses in responses_of(data, fits, sites, model):
            relatives.put(batch, prints.relatives(responses, chance[batch], namesake[batch]))
    else:
        raise ValueError("a model without a sketch needs known relatives")
    relatives.identify_the_fitted(_kurtosis(sites) * from_gaps)
    return relatives


def _kurtosis(sites: Sites) -> float:
    """Of z. It is large with rare variants, of which a few that are called can make a child look like its parent."""
    moment = sites.mean * (1 - sites.mean / 2)  # both the second and the fourth of a diploid's copies
    return float(np.mean(moment / sites.divisor**4) / np.mean(moment / sites.divisor**2) ** 2)


def _correction(relatives: Relatives, model: Model) -> tuple[Floats, Floats]:
    """What to subtract, and divide by, to solve the equation of `Axes` for t. A fitted sample has t on both sides."""
    axes, members, own = model.axes, model.members, (relatives.shared == 1)[:, None]
    weights = relatives.weight * members.weight[relatives.member]
    pull = sum(weights[:, [each]] * members.scores[relatives.member[:, each]] for each in range(MAX_RELATIVES))
    return ~own * pull * axes.self_effect, axes.shrinkage + own * weights[:, :1] * axes.self_effect
