"""Trains an analysis's models on some of its samples. No value of the others is read."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from survcore.analyses.risk.predictor import Predictor
from survcore.analyses.task import Task
from survcore.cohort.assays import CleanAssay, in_blocks
from survcore.cohort.cleaning import FILTERED
from survcore.cohort.derivation import derived_among, rederive
from survcore.cohort.derived import Learned
from survcore.cohort.external import ExternalCohort
from survcore.cohort.library_sizes import Reference
from survcore.cohort.newcomers import raw_values
from survcore.cohort.recipes import Context, Recipe, learn_recipes
from survcore.cohort.risk import candidate_rows
from survcore.cohort.store import Positions, Store
from survcore.estimators.carriers import count_carriers
from survcore.estimators.design import group_codes
from survcore.estimators.folds import assign_folds
from survcore.estimators.prediction.training import Method, Training
from survcore.estimators.sample import Sample
from survcore.study.risk import Risk


class Learner:
    def __init__(self, task: Task[Risk]) -> None:
        self.task, self.sample = task, task.sample
        analysis, seed = task.analysis, task.study.study.seed
        tuning = {key: getattr(analysis.signature, key) for key in ("alpha", "inner_folds") if analysis.signature}
        tuning["min_carriers"] = 1  # the features are filtered as they are cleaned, each with a reason
        self.method = Method(analysis.cause, analysis.ties, analysis.min_events, task.term_options, seed=seed, **tuning)
        self.design = self.method.design(self.sample.covariates)
        self.fold = assign_folds(self.sample, analysis.folds, seed)

    @cached_property
    def candidates(self) -> Positions:
        task, signature = self.task, self.task.analysis.signature
        assert signature
        labels = task.analysis.external if signature.shared_features else ()
        others = [ExternalCohort(task.study, task.name, label, task.stores).stores[signature.assay] for label in labels]
        return candidate_rows(task.analysis, task.stores[signature.assay], others)

    def train(self, rows: Positions) -> tuple[Predictor, Training, pd.Series]:
        """The models, their training, and the reason against each candidate feature that cleaning removed."""
        task, study = self.task, self.task.study
        whole = len(rows) == len(self.fold)
        learned = task.cohort.learned
        if learned.constants and not whole:
            sources = task.cohort.sources.loc[self.sample.outcome.index[rows]]
            learned = rederive(study.samples, sources, self._derived)[1]
        sample = self.derived_with(learned, rows)
        ids = sample.outcome.index
        references = self._references(ids)
        stores = _sized(task.stores, references, ids)
        assays = {name: CleanAssay(store, study.assays[name], ids) for name, store in stores.items()}
        terms, covariates = {}, sample.covariates.copy()
        for term in task.analysis.terms:
            source, feature = study.split(term)
            if source:
                (terms[term],) = learn_recipes(source, assays[source], [feature])
                values = raw_values(stores[source], [feature], ids)[feature].to_numpy()
                covariates[term] = terms[term].apply(values, Context.of(stores[source], ids))
        sample = replace(sample, covariates=covariates)
        design = self.method.design(covariates) if whole else self.method.relearned(self.design, covariates)
        signature = task.analysis.signature
        features, removed = self._cleaned(assays[signature.assay]) if signature else (None, pd.Series(dtype="str"))
        training = Training(self.method, sample, design, features)
        choices = (False, True) if signature else (False,)
        models = tuple(training.model(model, signature=choice) for model in task.analysis.models for choice in choices)
        chosen = list(dict.fromkeys(str(feature) for model in models for feature in model.features))
        samples, endpoint = study.samples, task.endpoint
        variables = [*task.analysis.terms, *task.analysis.strata]
        factors = {name: each for name in sorted(samples.variables_behind(variables)) if (each := samples.factor(name))}
        derive = {name: samples.derive[name] for name in sorted(samples.derived_behind(variables))}
        predictor = Predictor(
            unit=endpoint.unit,
            origin=endpoint.origin,
            start=sample.outcome.first_entry or None,
            horizons=tuple(sorted(endpoint.horizons)),
            samples=samples.model_copy(update={"factors": factors, "derive": derive}),
            assays={name: study.assays[name] for name in assays},
            term_recipes=terms,
            signature_recipes=tuple(
                learn_recipes(signature.assay, assays[signature.assay], chosen) if signature else ()
            ),
            source_recipes=self._source_recipes(),
            learned=learned,
            library_references=references,
            models=models,
        )
        return predictor, training, removed

    @property
    def _derived(self) -> list[str]:
        return derived_among(self.task.study.samples, [*self.task.analysis.terms, *self.task.analysis.strata])

    def derived_with(self, learned: Learned, rows: Positions) -> Sample:
        """These rows, with the derived variables as those constants make them. One that gets a gap is left out."""
        cohort = self.task.cohort
        sample = self.sample.take(rows)
        if learned.constants == cohort.learned.constants:
            return sample
        ids = sample.outcome.index
        derived = rederive(self.task.study.samples, cohort.sources.loc[ids], self._derived, learned)[0]
        complete = derived.notna().all(axis=1).to_numpy()
        sample = sample.take(np.flatnonzero(complete))
        derived = derived[complete]
        for name in derived.select_dtypes("category"):
            derived[name] = derived[name].cat.remove_unused_categories()
        sample = replace(sample, covariates=sample.covariates.assign(**derived.filter(self.task.analysis.terms)))
        if sample.strata_values is None:
            return sample
        strata = sample.strata_values.assign(**derived.filter(self.task.analysis.strata))
        return replace(sample, strata=group_codes(strata.iloc[sample.subject]), strata_values=strata)

    def _source_recipes(self) -> dict[str, Recipe]:
        """A derived variable reads a feature as it is recorded, so only a variant's alleles are kept."""
        recipes = {}
        for assay, columns in self.task.study.features_behind(self._derived).items():
            store = self.task.stores[assay]
            for column, feature in columns.items():
                recipes[column] = Recipe(assay, feature)
                if store.has_alleles:
                    recipes[column] = recipes[column].counting(
                        store.variants.iloc[store.find([feature])].set_axis([feature])
                    )
        return recipes

    def _references(self, ids: pd.Index) -> dict[str, Reference]:
        """For each fitted assay whose library sizes depend on other samples."""
        study = self.task.study
        references = {}
        for name in study.fitted_assays_of(self.task.name):
            store = self.task.stores[name]
            if (method := study.assays[name].library_size) != "total":
                samples = store.counts.of(store.samples.get_indexer(ids))
                references[name] = Reference.learn(samples, store.names, method, store.key)
        return references

    def _cleaned(self, assay: CleanAssay) -> tuple[pd.DataFrame, pd.Series]:
        """Single precision halves the memory. A feature that is a term, and so not penalised, is no candidate."""
        rows, store = self.candidates, assay.store
        named = map(self.task.study.split, self.task.analysis.terms)
        terms = [feature for source, feature in named if source in self.task.analysis.scanned_assays]
        rows = rows[~np.isin(rows, store.find(terms))] if terms else rows
        values, reasons, count = np.empty((len(rows), len(assay.samples)), np.float32), [], 0
        for block in in_blocks(rows, len(assay.samples)):
            cleaned, verdicts, _ = assay.for_testing().read(block)
            verdicts.drop(np.fmax.reduce(cleaned, axis=1) == np.fmin.reduce(cleaned, axis=1), "constant", "Constant")
            if (fewest := self.task.min_carriers) > 1:
                rare = count_carriers(cleaned, dosages=assay.dosages) < fewest
                verdicts.drop(rare, FILTERED, f"Fewer than {fewest} carriers")
            values[count : (count := count + verdicts.kept.sum())] = cleaned[verdicts.kept]
            reasons.append(verdicts.reason)
        verdict = pd.Series(np.concatenate(reasons), store.names[rows], "str")
        return pd.DataFrame(values[:count].T, columns=verdict.index[verdict.isna()], copy=False), verdict.dropna()


def _sized(stores: Mapping[str, Store], references: Mapping[str, Reference], ids: pd.Index) -> dict[str, Store]:
    return {
        name: store.sized_by(references[name], store.samples.get_indexer(ids)) if name in references else store
        for name, store in stores.items()
    }


def cleaned_like(
    predictor: Predictor,
    covariates: pd.DataFrame,
    stores: Mapping[str, Store],
    same_batches: Mapping[str, bool] | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """What the models take, for the samples of `covariates`. Only another cohort's batches may be new ones."""
    ids = covariates.index
    stores = _sized({name: stores[name] for name in predictor.needed}, predictor.library_references, ids)
    raw = {name: raw_values(stores[name], features, ids) for name, features in predictor.needed.items()}
    contexts = {name: Context.of(store, ids, not same_batches or same_batches[name]) for name, store in stores.items()}
    return predictor.cleaned(covariates, raw, contexts)
