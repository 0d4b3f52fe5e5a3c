"""Applies a saved model to the files of new samples."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from survcore.analyses.risk.predictor import Predictor
from survcore.analyses.risk.training import cleaned_like
from survcore.cohort.assays.batches import without_batch
from survcore.cohort.clinical.new_samples import (
    Levels,
    like_trained,
    raw_values,
    read_variables,
    refuse_empty,
    table_like_trained,
)
from survcore.cohort.clinical.units import refuse_other_units
from survcore.cohort.flow import Roster
from survcore.cohort.scores.opening import survey_new_samples
from survcore.errors import InputError
from survcore.estimators.prediction.model import CLINICAL, WITH_SIGNATURE
from survcore.study.assays import Assay
from survcore.study.load import load_section
from survcore.study.risk import External, NewAssay
from survcore.study.samples import Samples
from survcore.study.schema import Study
from survcore.study.wording import examples
from survcore.text import STR

_CHOOSE = "To apply only some of the models, name them with --predictors."


def predict_files(predictor: Predictor, files: External, horizons: Sequence[float]) -> tuple[pd.DataFrame, list[str]]:
    """The predictions, with a `note` in the row of each sample that has none, and notes on the variants' alleles.

    Each compared model is applied by itself, so a gap in its terms costs a sample no other's risk.
    """
    times = predictor.checked(horizons)
    clinical = [name for name in predictor.predictors if name in (CLINICAL, WITH_SIGNATURE)]
    compared = [[name] for name in predictor.predictors if name not in clinical]
    parts = [clinical, *compared] if clinical else compared
    if len(parts) == 1:
        return _applied(predictor, files, times)
    tables = []
    notes = []
    for names in parts:
        try:
            table, on_alleles = _applied(predictor.only(*names), files, times)
        except InputError as error:
            raise InputError(*(f"For {names[0]}: {problem}" for problem in error.problems), _CHOOSE) from None
        tables.append(table.fillna({"predictors": names[0]}))
        notes += on_alleles
    return pd.concat(tables, ignore_index=True), list(dict.fromkeys(notes))


def _applied(predictor: Predictor, files: External, times: np.ndarray) -> tuple[pd.DataFrame, list[str]]:
    new = _NewSamples(predictor, files)
    covariates, features = new.cleaned()
    left_out = new.roster.exclusions()
    if not len(covariates):
        file = files.samples.path.name
        raise InputError(f"No sample of {file} has all that the model needs. {left_out['reason'].iloc[0]}.")
    risks = predictor.risks(covariates, features, times)
    gaps = risks["sample"].map(features.isna().sum(axis=1)).where(risks["predictors"] == WITH_SIGNATURE, 0)
    filled = ("Features taken at their training mean: " + gaps.astype(STR)).where(gaps > 0, "")
    filled = (_imputed_notes(predictor, risks, covariates[predictor.imputed].isna()) + filled).str.removesuffix(". ")
    risks["note"] = filled.mask(risks["risk"].isna(), "Past the follow-up of its stratum")
    notes = pd.DataFrame({"sample": left_out["id"], "note": left_out["reason"]})
    clock = {"unit": predictor.unit, "origin": predictor.origin, "start": predictor.start or 0.0}
    return pd.concat([risks, notes], ignore_index=True).assign(**clock), list(new.allele_notes())


class _NewSamples:
    """Their files, read as those of the training were. The `roster` says who lacks something that the models need."""

    def __init__(self, predictor: Predictor, files: External) -> None:
        self.predictor = predictor
        trained = predictor.samples or Samples.model_validate({"path": files.samples.path, "id": "sample"})
        table = table_like_trained(files.samples, trained).learning(predictor.learned)
        refuse_other_units(table, predictor.units)
        self.settings = {
            name: like_trained(file, predictor.assays.get(name) or Assay.model_validate({"path": file.path}))
            for name, file in files.assays.items()
        }
        study = Study.model_construct(assays=self.settings)  # type: ignore[call-arg]
        self.same_batches = {name: file.same_batches for name, file in files.assays.items()}
        wanted = {name: predictor.needed.get(name, []) for name in predictor.supplied}
        self.stores = survey_new_samples(study, table, wanted, predictor.alleles, predictor.scorings, self.same_batches)
        for name in wanted:
            sources = {column: each.feature for column, each in predictor.source_recipes.items() if each.assay == name}
            if sources:
                table = table.with_features(self.stores[name], sources)
        self.ids = table.ids
        self.variables = read_variables(table, _levels(predictor), np.ones(len(table), bool))
        self.roster = Roster(table.ids, table.withdrawals)

    def cleaned(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The covariates and the signature's features, of the samples that can have a risk."""
        predictor = self.predictor
        for name, values in self.variables.items():
            if name not in predictor.imputed:
                self.roster.drop(values.isna(), f"Missing {name}")
        for assay in predictor.supplied:
            self._drop_unmeasured(assay)
        for assay in predictor.needed:
            self._drop_valueless(assay)
        covariates, features = cleaned_like(predictor, self.variables[self.roster.kept], self.stores, self.same_batches)
        for term in predictor.term_recipes:
            if term not in predictor.imputed:
                self._drop(covariates.index[covariates[term].isna()], f"Missing {term}")
        if len(predictor.imputed) > 1:
            self._drop(covariates.index[covariates[predictor.imputed].isna().all(axis=1)], "Missing every term")
        kept = self.ids[self.roster.kept]
        return covariates.loc[kept], features.loc[kept]

    def _drop(self, ids: pd.Index, reason: str) -> None:
        self.roster.drop(self.ids.isin(ids), reason)

    def _drop_unmeasured(self, assay: str) -> None:
        store = self.stores[assay]
        self.roster.drop(store.samples.get_indexer(self.ids) < 0, f"Not in {assay}")
        known = self.predictor.batches(assay) if self.same_batches[assay] else ()
        for reason, unfit in without_batch(store, self.settings[assay], assay, known).items():
            self._drop(unfit, reason)
        limit = self.settings[assay].max_sample_missing
        if limit is not None:
            self._drop(store.samples[store.missing_shares > limit], f"Lacks too much of {assay}")

    def _drop_valueless(self, assay: str) -> None:
        predictor = self.predictor
        features = predictor.needed[assay]
        raw = raw_values(self.stores[assay], features, self.ids[self.roster.kept])
        refuse_empty(raw, self.stores[assay].file)
        imputed = [recipe for term, recipe in predictor.term_recipes.items() if term in predictor.imputed]
        required = set(features) - {recipe.feature for recipe in imputed if recipe.assay == assay}
        if len(required) > 1:  # else it is a gap like any other
            self._drop(raw.index[raw.isna().all(axis=1)], f"No value of the features of {assay}")

    def allele_notes(self) -> Iterator[str]:
        predictor = self.predictor
        for assay in predictor.supplied:
            store = self.stores[assay]
            scorings = [each for each in predictor.scorings.values() if each.origin == assay and each.features]
            unaligned = any(not each.variants for each in scorings)
            if store.has_alleles and (unaligned or (assay in predictor.needed and not store.alignment)):
                yield (
                    f"{store.file}: the model does not say which alleles it counts, so they are taken to be this "
                    "file's. To have them aligned, fit the model again on genotypes with their alleles."
                )
        for assay, features in predictor.needed.items():
            yield from self.stores[assay].alignment_notes(features)


def _imputed_notes(predictor: Predictor, risks: pd.DataFrame, lacking: pd.DataFrame) -> pd.Series:
    """For each row of `risks`, the gaps among its own model's terms."""
    notes = pd.Series("", risks.index, STR)
    for model in (model for model in predictor.models if model.imputer):
        names = pd.Series("", lacking.index, STR)
        for term in model.design.terms:
            names[lacking[term.variable]] += f", {term.variable}"
        names = ("Imputed: " + names.str.removeprefix(", ") + ". ").where(names != "", "")
        own = risks["predictors"] == model.predictors
        notes[own] = risks["sample"][own].map(names)
    return notes


def _levels(predictor: Predictor) -> Levels:
    model = predictor.models[0]
    odd = [term.variable for term in predictor.terms if any(not isinstance(v, str) for v in term.levels or ())]
    if odd:
        raise InputError(f"The levels of {odd[0]!r} are not text, so no file can give them. Use load_model in Python.")
    terms = {str(term.variable): term.levels for term in predictor.terms if term.variable not in predictor.term_recipes}
    strata = {
        str(name): sorted({stratum.levels[place] for stratum in model.strata})
        for place, name in enumerate(model.stratified_by)
    }
    return {**terms, **strata}  # type: ignore[dict-item]


def new_files(predictor: Predictor, samples: Path, assays: Sequence[str], id_column: str | None) -> External:
    """`samples` is a table, or a YAML file with the keys of an external cohort. An assay is NAME=FILE, or FILE."""
    described = samples.suffix.lower() in (".yaml", ".yml")
    files = load_section(External, samples) if described else External.model_validate({"samples": samples})
    if files.samples.one_per_patient:
        raise InputError(f"{samples.name}: samples.one_per_patient does not apply, since every sample gets a risk.")
    if files.include:
        raise InputError(f"{samples.name}: include does not apply, since every sample gets a risk. Use samples.where.")
    known = list(predictor.assays or predictor.needed)
    files.samples.id = id_column or files.samples.id
    strays = [name for name in files.assays if name not in known]
    if strays:
        raise InputError(f"{samples.name}: assays.{strays[0]}: the model's assays are {examples(known) or 'none'}.")
    for argument in assays:
        name, _, path = argument.partition("=")
        if name not in known:
            if len(known) != 1:
                raise InputError(
                    f"--assay {argument}: the model's assays are {examples(known) or 'none'}. Write NAME=FILE."
                )
            name = known[0]
            path = argument
        if name in files.assays:
            raise InputError(f"--assay: {name!r} is given twice. Keep one.")
        files.assays[name] = NewAssay.model_validate({"path": path})
    absent = [name for name in predictor.supplied if name not in files.assays]
    if absent:
        advice = [_CHOOSE] if len(predictor.predictors) > 1 else []
        raise InputError(f"The model uses the assay {absent[0]!r}. Give it as --assay {absent[0]}=FILE.", *advice)
    return files
