"""The content of plots, from the tables that commands wrote under one or more prefixes."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from popstruct_cli.core.arrays import Array, Floats, Mask, Strings
from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.journal import Journal
from popstruct_cli.core.labels import number_labels
from popstruct_cli.core.samples import Samples, strings
from popstruct_cli.core.variants import number_contigs
from popstruct_cli.core.wording import counted
from popstruct_cli.engine.passes import Engine
from popstruct_cli.formats.lists.id_lists import default_populations, merged_populations, read_sample_list
from popstruct_cli.formats.lists.sample_rows import read_sample_rows
from popstruct_cli.formats.lists.traits import chosen_trait, column_titled, merged_trait
from popstruct_cli.formats.results.result_tables import ResultTable, read_scores
from popstruct_cli.methods.diagnostics.loading_profile import LoadingProfile, bin_peaks
from popstruct_cli.report.content import TEST_NAMES, Ancestry, FstMatrix, MapCurve, Scores, Scree, Shade
from popstruct_cli.report.stale import stale_tables

DRAWING_BYTES = 80 * 2**20
SAMPLE_BYTES, LABEL_BYTES, VARIANT_BYTES = 320, 700, 40
"""For each row of a table, apart from its numbers."""
WELL_CALLED = 0.9
"""From this call rate a projected sample is as precise as the fitted ones, which have no ellipses."""
KEPT_COLUMNS = {"twtest": "significant", "map": "retained", "signflip": "significant"}


@dataclass(frozen=True)
class SavedResults:
    prefixes: Sequence[str]
    pops: Sequence[str]
    engine: Engine
    reads: Callable[[str], str]
    """Told of each file that is read."""
    pops_column: str | None = None
    colour_by: str | None = None
    """A column of `pops` or of a .samples.tsv, which takes the labels' place."""

    @cached_property
    def stale(self) -> dict[str, str]:
        return stale_tables(self.prefixes)

    def paths(self, *names: str) -> list[str]:
        """The tables of these names that exist and are not stale."""
        candidates = (f"{prefix}.{name}.tsv" for name in names for prefix in self.prefixes)
        return [path for path in dict.fromkeys(candidates) if os.path.exists(path) and path not in self.stale]

    def scores(self, most_pcs: int) -> Scores:
        fitted_paths, projected_paths = self.paths("eigenvec"), self.paths("projected")
        if len(fitted_paths) > 1:
            raise PopstructError(f"{' and '.join(fitted_paths[:2])} are different PCAs; plot one at a time")
        self.require_room(
            fitted_paths + projected_paths, SAMPLE_BYTES + LABEL_BYTES * bool(self.pops or self.colour_by), most_pcs
        )
        parts = [read_scores(self.reads(path), most_pcs) for path in fitted_paths + projected_paths]
        n_pcs = min(values.shape[1] for _, values in parts)
        samples, values = parts[0][0], parts[0][1][:, :n_pcs]
        projected = np.full(len(values), not fitted_paths)
        errors = np.full_like(values, np.nan) if fitted_paths else self._errors(projected_paths[0], values)
        for path, (others, placed) in zip((fitted_paths + projected_paths)[1:], parts[1:], strict=True):
            # `pca --fit` lists its projected samples in both tables.
            rows = {ids: row for row, ids in enumerate(zip(samples.fid, samples.iid, strict=True))}
            row = np.array([rows.get(ids, -1) for ids in zip(others.fid, others.iid, strict=True)])
            repeated = (row >= 0) & np.isclose(values[row], placed[:, :n_pcs], 0, 0, equal_nan=True).all(axis=1)
            own_errors = self._errors(path, placed[:, :n_pcs])
            projected[row[repeated]], errors[row[repeated]] = True, own_errors[repeated]
            errors = np.vstack([errors, own_errors[~repeated]])
            added = others.take(~repeated)
            samples = Samples.unrelated([*samples.fid, *added.fid], [*samples.iid, *added.iid])
            values = np.vstack([values, placed[~repeated, :n_pcs]])
            projected = np.append(projected, np.ones(len(added), bool))
        has_scores: Mask = np.asarray(~np.isnan(values).any(axis=1))
        if not has_scores.any():
            raise PopstructError(f"every sample in {(fitted_paths + projected_paths)[0]} has NA for its scores")
        if not has_scores.all():
            self.engine.journal.note(f"Left out {counted((~has_scores).sum(), 'sample')} whose scores are NA")
        variance = self.table("eigenval").column("variance_explained") if self.paths("eigenval") else None
        colouring = (
            self._trait(self.colour_by, samples)
            if self.colour_by
            else self.labels(samples, [each for each, _ in parts])
        )
        scores = Scores(values[has_scores], None, projected[has_scores], variance, samples.take(has_scores))
        scores = replace(scores, errors=errors[has_scores])
        if colouring is None:
            return scores
        if colouring.dtype == object:
            return replace(scores, labels=colouring[has_scores])
        if np.isnan(colouring[has_scores]).all():
            raise PopstructError(f"the column {self.colour_by} has no value for any of these samples")
        return replace(scores, shade=Shade(self.colour_by or "", colouring[has_scores].astype(float)))

    def listed(self, path: str | None, scores: Scores) -> Mask | None:
        """The samples that a user's list names."""
        if path is None or scores.samples is None:
            return None
        return read_sample_list(self.reads(path), scores.samples, self.engine.journal)

    def fst(self) -> FstMatrix:
        texts, numbers = self.table("fst").read(["pop1", "pop2"], ["fst"])
        names, codes = number_labels(np.append(texts["pop1"], texts["pop2"]))
        (first, second), values = codes.reshape(2, -1), np.full((len(names), len(names)), np.nan)
        values[first, second] = values[second, first] = numbers[:, 0]
        if np.isnan(values).all():
            raise PopstructError(f"every pair in {self.paths('fst')[0]} has NA for its F_ST")
        return FstMatrix(names, values)

    def scree(self) -> Scree:
        """Tests often list more eigenvalues than `pca` wrote."""
        listed, unlike = list[Floats](), list[str]()
        real: dict[str, Sequence[int]] = {}
        for name in filter(self.paths, ("eigenval", *KEPT_COLUMNS)):
            table = self.table(name)
            if name != "map":
                values = table.column("eigenvalue")
                first = listed[0][: len(values)] if listed else values
                if np.allclose(first, values[: len(first)], rtol=0.05):
                    listed.append(values)
                else:  # as the older tests have in a `run` that allowed for missing calls
                    unlike.append(table.path)
            if name in KEPT_COLUMNS:
                first_row = int(name != "map")  # MAP has a row for no PC
                real[name] = (np.flatnonzero(table.column(KEPT_COLUMNS[name]) > 0) + first_row).tolist()
        if unlike and not (len(listed) > 1 and self.paths("summary")):
            self.engine.journal.warn(
                f"the scree shows no cuts: {unlike[0]} has other eigenvalues than the PCA, as it does where "
                "the PCA allowed for missing calls or was balanced"
            )
            return Scree(listed[0], {})
        if self.paths("summary") and self.table("summary").rough_rows > 1:  # `run --tests none` leaves a bare header
            texts, numbers = self.table("summary").read(["method"], ["pcs"])
            summary = zip(texts["method"], numbers[:, 0], strict=True)
            real.pop("twtest", None)
            for method, pcs in summary:
                if method in TEST_NAMES and pcs >= 0 and (method not in real or len(real[method]) != pcs):
                    real[method] = range(1, int(pcs) + 1)
        return Scree(max(listed, key=len), real)

    def map_curve(self) -> MapCurve:
        curve, retained = self.table("map").read(numbers=["mean_sq_partial", "retained"])[1].T
        return MapCurve(curve, int(np.nansum(retained)))

    def loadings(self, most_pcs: int) -> LoadingProfile:
        table = self.table("loadings")
        self.require_room([table.path], VARIANT_BYTES, most_pcs)
        texts, loadings = table.read(["chromosome"], table.pc_columns[:most_pcs])
        names, contig = number_contigs(texts["chromosome"].tolist())
        return LoadingProfile.of(contig, names, bin_peaks(loadings))

    def ancestry(self) -> Ancestry:
        table = self.table("ancestry")
        sources = [name for name in table.header if f"{name}_se" in table.header and name != "misfit"]
        if not sources:
            raise PopstructError(f"{table.path}, line 1: no source has both its column and its _se column")
        self.require_room([table.path], SAMPLE_BYTES + LABEL_BYTES * bool(self.pops), 3 * len(sources))
        texts, numbers = table.read(["FID", "IID", "population"], [*sources, "explained"])
        labels = texts["population"]
        if self.pops:  # in silence, since it will list the sources' samples too
            targets = Samples.unrelated(texts["FID"], texts["IID"])
            labels = merged_populations(list(map(self.reads, self.pops)), targets, Journal(), self.pops_column)
        known = ~np.isnan(numbers[:, :-1]).any(axis=1)
        if not known.any():
            raise PopstructError(f"every target in {table.path} has NA for its proportions")
        if not known.all():
            self.engine.journal.note(f"Left out {counted((~known).sum(), 'target')} whose proportions are NA")
        return Ancestry(sources, numbers[known, :-1], labels[known], numbers[known, -1] == 0)

    def require_room(self, paths: Sequence[str], row_bytes: int, n_numbers: int) -> None:
        rows = sum(ResultTable(path).rough_rows for path in paths)
        self.engine.resources.require(DRAWING_BYTES + rows * (row_bytes + 24 * n_numbers), f"plotting {paths[0]}")

    def table(self, name: str) -> ResultTable:
        return ResultTable(self.reads(self.paths(name)[0]))

    def labels(self, samples: Samples, tables: Sequence[Samples]) -> Strings | None:
        """Those of --pops, then those saved with each table of scores, then the FIDs."""
        labels = None if self.pops else default_populations(samples)
        for table in tables:
            if (own := table.population if self.pops else default_populations(table)) is not None:
                labels = strings([""] * len(samples)) if labels is None else labels
                saved = dict(zip(table.names(), own, strict=True))
                labels = strings(saved.get(name) or label for name, label in zip(samples.names(), labels, strict=True))
        if not self.pops:
            return labels
        paths = list(map(self.reads, self.pops))
        return merged_populations(paths, samples, self.engine.journal, self.pops_column, labels)

    def _errors(self, path: str, scores: Floats) -> Floats:
        """From the .calls.tsv beside a .projected.tsv, or NaN if that has none or the sample is well called."""
        names = [f"PC{pc}_se" for pc in range(1, scores.shape[1] + 1)]
        path = path.removesuffix("projected.tsv") + "calls.tsv"
        if os.path.exists(path) and names[-1] in (table := ResultTable(self.reads(path))).header:
            numbers = table.read(numbers=["call_rate", *names])[1]
            if len(numbers) == len(scores):
                return np.where(numbers[:, :1] < WELL_CALLED, numbers[:, 1:], np.nan)
        return np.full_like(scores, np.nan)

    def _trait(self, title: str, samples: Samples) -> Array:
        """From every --pops that has the column, else from our tables, which list dropped samples too."""
        lacks, found = [], list[Array]()
        for paths, journal in (self.pops, self.engine.journal), (self.paths("samples"), Journal()):
            for path in paths:
                table = read_sample_rows(self.reads(path), samples, journal, labelled=True)
                try:
                    column = column_titled(table, title, path)
                except PopstructError as error:
                    lacks.append(str(error))
                else:
                    found.append(chosen_trait(table, column, len(samples), path))
            if found:
                return merged_trait(found, title)
        raise PopstructError(". ".join(lacks) or "--colour-by needs a table: give --pops FILE, or the prefix of a run")
