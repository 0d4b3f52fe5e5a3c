"""Trains an analysis's models on some of its samples. No value of the others is read."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.analyses.imputation.covariates import impute_cohort
from survcore.analyses.imputation.tasks import with_gaps
from survcore.analyses.risk.predictor import Predictor
from survcore.analyses.task import Task
from survcore.arrays import Floats, Positions
from survcore.cohort.assays.clean_assay import CleanAssay, in_blocks
from survcore.cohort.assays.cleaning import FILTERED, Verdicts
from survcore.cohort.assays.library_sizes import Reference
from survcore.cohort.assays.recipes import CleaningContext, Recipe, learn_recipes
from survcore.cohort.assays.store import Store
from survcore.cohort.clinical.derivation import derived_among, rederive
from survcore.cohort.clinical.derived import Learned
from survcore.cohort.clinical.new_samples import raw_values
from survcore.cohort.external import ExternalCohort
from survcore.cohort.risk import candidate_rows
from survcore.cohort.scores.opening import learn_scorings
from survcore.cohort.scores.stores import ScoreStore
from survcore.cohort.terms import among_terms
from survcore.estimators.carriers import MIN_CARRIERS, count_carriers
from survcore.estimators.design import group_codes
from survcore.estimators.folds import assign_folds
from survcore.estimators.prediction.imputed import ImputedTraining
from survcore.estimators.prediction.model import CLINICAL, RiskModel
from survcore.estimators.prediction.risk_groups import Grouping
from survcore.estimators.prediction.training import Method, Training
from survcore.estimators.sample import Sample
from survcore.study.risk import Risk
from survcore.study.samples import Samples
from survcore.text import STR


class Trained(NamedTuple):
    predictor: Predictor
    trainings: dict[str, Training]  # by the name of their predictors; the signature is that of the clinical one
    removed: pd.Series  # the reason against each candidate feature that cleaning removed


class Learner:
    def __init__(self, task: Task[Risk]) -> None:
        self.task = task
        # The cohort's own imputation saw every outcome, so it gives the designs their form and nothing else.
        self.sample = with_gaps(task)
        analysis = task.analysis
        self.methods = {name: _method(task, terms) for name, terms in analysis.term_sets.items()}
        self.designs = {
            name: self.methods[name].design(task.sample.covariates[terms]) for name, terms in analysis.term_sets.items()
        }
        self.fold = assign_folds(self.sample, analysis.folds, task.study.study.seed)

    @cached_property
    def candidates(self) -> dict[str, Positions]:
        task = self.task
        signature = self.task.analysis.signature
        if not signature:
            return {}
        labels = task.analysis.external if signature.shared_features else ()
        scorings = learn_scorings(task.study, task.name, task.stores, self.sample.outcome.index) if labels else {}
        others = [ExternalCohort(task.study, task.name, each, task.stores, scorings=scorings).stores for each in labels]
        return {assay: candidate_rows(task.analysis, assay, task.stores, others) for assay in signature.assay}

    def train(self, rows: Positions) -> Trained:
        """Learn everything from these rows alone: derived variables, cleaning, imputation and the models."""
        task = self.task
        study = self.task.study
        analysis = self.task.analysis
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
        covariates, term_recipes = self._with_feature_terms(sample.covariates, ids, stores, assays)
        features, assay_of, removed = self._signature_features(assays)
        completed = self._completed(covariates, learned)
        trainings: dict[str, Training] = {}
        for name, terms in analysis.term_sets.items():
            method = self.methods[name]
            own = completed[0][terms]
            design = method.design(own) if whole else method.relearned(self.designs[name], own)
            candidates = features if name == CLINICAL else None
            recorded = replace(sample, covariates=covariates[terms])
            if analysis.imputer:
                tables = [table[terms] for table in completed]
                trainings[name] = ImputedTraining(method, recorded, tables, design, candidates, assay_of)
            else:
                trainings[name] = Training(method, recorded, design, candidates, assay_of)
        models = tuple(fitted for model in analysis.models for fitted in _models(trainings, model))

        endpoint = task.endpoint
        signature_recipes = tuple(self._signature_recipes(models, assays))
        chosen = {name: [each.feature for each in signature_recipes if each.assay == name] for name in assays}
        predictor = Predictor(
            unit=endpoint.unit,
            origin=endpoint.origin,
            start=sample.outcome.first_entry or None,
            horizons=tuple(sorted(endpoint.horizons)),
            samples=self._settings_of_samples(),
            assays={name: study.measured_assays[name] for name in assays if name in study.measured_assays},
            term_recipes=term_recipes,
            signature_assays=tuple(self.candidates),
            signature_recipes=signature_recipes,
            source_recipes=self._source_recipes(),
            learned=learned,
            library_references=references,
            scorings=learn_scorings(study, task.name, stores, ids, chosen),
            models=models,
        )
        return Trained(predictor, trainings, removed)

    def _with_feature_terms(
        self, covariates: pd.DataFrame, ids: pd.Index, stores: Mapping[str, Store], assays: Mapping[str, CleanAssay]
    ) -> tuple[pd.DataFrame, dict[str, Recipe]]:
        """The covariates with each term that is a feature cleaned on these samples, and those terms' recipes."""
        covariates = covariates.copy()
        recipes = {}
        for term in self.task.analysis.covariates:
            source, feature = self.task.study.split(term)
            if source:
                (recipes[term],) = learn_recipes(source, assays[source], [feature])
                values = raw_values(stores[source], [feature], ids)[feature].to_numpy()
                covariates[term] = recipes[term].apply(values, CleaningContext.of(stores[source], ids))
        return covariates, recipes

    def _settings_of_samples(self) -> Samples:
        """The study's `samples`, with only the factors and derived variables that the models rest on."""
        samples = self.task.study.samples
        variables = [*self.task.analysis.covariates, *self.task.analysis.strata]
        declared = {name: samples.factor(name) for name in sorted(samples.variables_behind(variables))}
        factors = {name: factor for name, factor in declared.items() if factor}
        derive = {name: samples.derive[name] for name in sorted(samples.derived_behind(variables))}
        return samples.model_copy(update={"factors": factors, "derive": derive})

    def _completed(self, covariates: pd.DataFrame, learned: Learned) -> list[pd.DataFrame]:
        """A training set's covariates in each imputation, which knows only that set's values and outcomes."""
        task = self.task
        analysis = self.task.analysis
        if not (analysis.imputer and covariates.isna().any(axis=None)):
            return [covariates]
        cohort = task.cohort.among(covariates)
        cohort.learned = learned
        return impute_cohort(
            task.study, cohort, analysis.imputations if analysis.missing_covariates == "multiple" else 1
        )

    def _signature_recipes(self, models: Sequence[RiskModel], assays: Mapping[str, CleanAssay]) -> Iterator[Recipe]:
        signature = self.task.analysis.signature
        if signature:
            chosen = dict.fromkeys(str(feature) for model in models for feature in model.features)
            for assay, features in signature.by_assay(chosen).items():
                yield from learn_recipes(assay, assays[assay], features)

    @property
    def _derived(self) -> list[str]:
        return derived_among(self.task.study.samples, [*self.task.analysis.covariates, *self.task.analysis.strata])

    def derived_with(self, learned: Learned, rows: Positions) -> Sample:
        """These rows, with the derived variables as those constants make them.

        One left with a gap that is not imputed is left out.
        """
        cohort = self.task.cohort
        sample = self.sample.take(rows)
        if learned.constants == cohort.learned.constants:
            return sample
        ids = sample.outcome.index
        derived = rederive(self.task.study.samples, cohort.sources.loc[ids], self._derived, learned)[0]
        needed = derived.filter(self.task.analysis.strata) if self.task.analysis.imputer else derived
        complete = needed.notna().all(axis=1).to_numpy()
        sample = sample.take(np.flatnonzero(complete))
        derived = derived[complete]
        for name in derived.select_dtypes("category"):
            derived[name] = derived[name].cat.remove_unused_categories()
        sample = replace(sample, covariates=sample.covariates.assign(**derived.filter(self.task.analysis.covariates)))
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
        measured = [name for name in study.fitted_assays_of(self.task.name) if name in study.measured_assays]
        for name in measured:
            store = self.task.stores[name]
            method = study.measured_assays[name].library_size
            if method != "total":
                samples = store.counts.of(store.samples.get_indexer(ids))
                references[name] = Reference.learn(samples, store.names, method, store.key)
        return references

    def _signature_features(self, assays: Mapping[str, CleanAssay]) -> tuple[pd.DataFrame | None, pd.Series, pd.Series]:
        """Samples x the candidates that cleaning kept, each one's assay, and the reason against each of the others."""
        signature = self.task.analysis.signature
        if not signature:
            return None, pd.Series(dtype=STR), pd.Series(dtype=STR)
        rows = {name: self._less_terms(name, assays[name].store) for name in self.candidates}
        # Single precision halves the memory.
        values = np.empty((sum(map(len, rows.values())), len(assays[signature.assay[0]].samples)), np.float32)
        count = 0
        tables = []
        for name, own in rows.items():
            assay = assays[name]
            reasons = []
            for block in in_blocks(own, len(assay.samples)):
                cleaned, verdicts = _candidate_values(assay, block)
                kept = int(verdicts.kept.sum())
                values[count : count + kept] = cleaned[verdicts.kept]
                count += kept
                reasons.append(verdicts.reason)
            labels = signature.prefix(name) + assay.store.names[own]
            tables.append(pd.DataFrame({"assay": name, "reason": np.concatenate(reasons)}, labels, dtype=STR))
        table = pd.concat(tables)
        features = pd.DataFrame(values[:count].T, columns=table.index[table["reason"].isna()], copy=False)
        return features, table["assay"], table["reason"].dropna()

    def _less_terms(self, assay: str, store: Store) -> Positions:
        """A feature that is a term, and so not penalised, is no candidate."""
        named = map(self.task.study.split, self.task.analysis.terms)
        terms = [feature for source, feature in named if source == assay]
        rows = self.candidates[assay]
        return rows[~np.isin(rows, store.find(terms))] if terms else rows


def _method(task: Task[Risk], terms: list[str]) -> Method:
    analysis = task.analysis
    options = among_terms(task.term_options, terms)
    # The features are filtered as they are cleaned, each with a reason.
    method = Method(task.cause, analysis.ties, analysis.min_events, options, seed=task.study.study.seed, min_carriers=1)
    signature = analysis.signature
    if signature:
        tuning = {key: getattr(signature, key) for key in ("alpha", "inner_folds", "max_features")}
        method = replace(method, **tuning)
    groups = analysis.risk_groups
    if groups:
        horizon = groups.horizon or max(task.endpoint.horizons)
        method = replace(method, grouping=Grouping(horizon, groups.quantiles or groups.risks, bool(groups.quantiles)))
    return method


def _models(trainings: Mapping[str, Training], model: str) -> Iterator[RiskModel]:
    for name, training in trainings.items():
        yield replace(training.model(model, signature=False), predictors=name)
        if training.features is not None:
            yield training.model(model, signature=True)


def _candidate_values(assay: CleanAssay, rows: Positions) -> tuple[Floats, Verdicts]:
    cleaned, verdicts, _ = assay.for_testing().read(rows)
    verdicts.drop(np.fmax.reduce(cleaned, axis=1) == np.fmin.reduce(cleaned, axis=1), "constant", "Constant")
    fewest = assay.settings.min_carriers or MIN_CARRIERS
    if fewest > 1:
        rare = count_carriers(cleaned, dosages=assay.dosages) < fewest
        verdicts.drop(rare, FILTERED, f"Fewer than {fewest} carriers")
    return cleaned, verdicts


def _sized(stores: Mapping[str, Store], references: Mapping[str, Reference], ids: pd.Index) -> dict[str, Store]:
    """The stores, with the library sizes of these samples taken against the references."""
    sized = dict(stores)
    for name, store in stores.items():
        reference = references.get(store.origin_name if isinstance(store, ScoreStore) else name)
        if reference:
            sized[name] = store.sized_by(reference, store.samples.get_indexer(ids))
    return sized


def cleaned_like(
    predictor: Predictor,
    covariates: pd.DataFrame,
    stores: Mapping[str, Store],
    same_batches: Mapping[str, bool] | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """What the models take, for the samples of `covariates`. Only another cohort's batches may be new ones."""
    ids = covariates.index
    stores = {
        name: store.frozen(predictor.scorings[name]) if isinstance(store, ScoreStore) else store
        for name, store in stores.items()
        if name in predictor.needed
    }
    stores = _sized(stores, predictor.library_references, ids)
    raw = {name: raw_values(stores[name], features, ids) for name, features in predictor.needed.items()}
    contexts = {
        name: CleaningContext.of(store, ids, (same_batches or {}).get(name, True)) for name, store in stores.items()
    }
    return predictor.cleaned(covariates, raw, contexts)
