"""Applies a saved model to the files of new samples."""

from collections.abc import Sequence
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
from survcore.estimators.prediction.model import WITH_SIGNATURE
from survcore.study.assays import Assay
from survcore.study.load import load_section
from survcore.study.risk import External, NewAssay
from survcore.study.samples import Samples
from survcore.study.schema import Study
from survcore.study.wording import examples
from survcore.text import STR


def predict_files(predictor: Predictor, files: External, horizons: Sequence[float]) -> tuple[pd.DataFrame, list[str]]:
    """The predictions, with a `note` in the row of each sample that has none, and notes on the variants' alleles."""
    times = predictor.checked(horizons)
    samples = files.samples.path
    table = table_like_trained(
        files.samples, predictor.samples or Samples.model_validate({"path": samples, "id": "sample"})
    ).learning(predictor.learned)
    refuse_other_units(table, predictor.units)
    settings = {
        name: like_trained(file, predictor.assays.get(name) or Assay.model_validate({"path": file.path}))
        for name, file in files.assays.items()
    }
    study = Study.model_construct(assays=settings)  # type: ignore[call-arg]
    same_batches = {name: file.same_batches for name, file in files.assays.items()}
    wanted = {name: predictor.needed.get(name, []) for name in predictor.supplied}
    stores = survey_new_samples(study, table, wanted, predictor.alleles, predictor.scorings, same_batches)
    for name in wanted:
        sources = {
            column: recipe.feature for column, recipe in predictor.source_recipes.items() if recipe.assay == name
        }
        if sources:
            table = table.with_features(stores[name], sources)
    frame = read_variables(table, _levels(predictor), np.ones(len(table), bool))
    roster = Roster(table.ids, table.withdrawals)
    for name, values in frame.items():
        if name not in predictor.imputed:
            roster.drop(values.isna(), f"Missing {name}")
    on_alleles = []
    for name, features in wanted.items():
        store = stores[name]
        unaligned = [not each.variants for each in predictor.scorings.values() if each.origin == name and each.features]
        if store.has_alleles and (any(unaligned) or (features and not store.alignment)):
            on_alleles.append(
                f"{store.file}: the model does not say which alleles it counts, so they are taken to be this file's. "
                "To have them aligned, fit the model again on genotypes with their alleles."
            )
        roster.drop(store.samples.get_indexer(table.ids) < 0, f"Not in {name}")
        known = predictor.batches(name) if same_batches[name] else ()
        for reason, unfit in without_batch(store, settings[name], name, known).items():
            roster.drop(table.ids.isin(unfit), reason)
        limit = settings[name].max_sample_missing
        if limit is not None:
            roster.drop(table.ids.isin(store.samples[store.missing_shares > limit]), f"Lacks too much of {name}")
    imputed = {(each.assay, each.feature) for term, each in predictor.term_recipes.items() if term in predictor.imputed}
    for name, features in predictor.needed.items():
        on_alleles += stores[name].alignment_notes(features)
        raw = raw_values(stores[name], features, table.ids[roster.kept])
        refuse_empty(raw, stores[name].file)
        if sum((name, feature) not in imputed for feature in features) > 1:  # else it is a gap like any other
            roster.drop(table.ids.isin(raw.index[raw.isna().all(axis=1)]), f"No value of the features of {name}")
    covariates, features = cleaned_like(predictor, frame[roster.kept], stores, same_batches)
    for term in (term for term in predictor.term_recipes if term not in predictor.imputed):
        roster.drop(table.ids.isin(covariates.index[covariates[term].isna()]), f"Missing {term}")
    lacking = covariates[predictor.imputed].isna()
    roster.drop(table.ids.isin(lacking.index[lacking.all(axis=1) & (lacking.shape[1] > 1)]), "Missing every term")
    ids = table.ids[roster.kept]
    left_out = roster.exclusions()
    if ids.empty:
        raise InputError(f"No sample of {samples.name} has all that the model needs. {left_out['reason'].iloc[0]}.")
    risks = predictor.risks(covariates.loc[ids], features.loc[ids], times)
    gaps = risks["sample"].map(features.isna().sum(axis=1)).where(risks["predictors"] == WITH_SIGNATURE, 0)
    filled = ("Features taken at their training mean: " + gaps.astype(STR)).where(gaps > 0, "")
    filled = (_imputed_notes(predictor, risks, lacking) + filled).str.removesuffix(". ")
    risks["note"] = filled.mask(risks["risk"].isna(), "Past the follow-up of its stratum")
    notes = pd.DataFrame({"sample": left_out["id"], "note": left_out["reason"]})
    clock = {"unit": predictor.unit, "origin": predictor.origin, "start": predictor.start or 0.0}
    return pd.concat([risks, notes], ignore_index=True).assign(**clock), on_alleles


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
    strata = zip(model.stratified_by, zip(*(stratum.levels for stratum in model.strata), strict=True), strict=True)
    return {**terms, **{str(name): sorted(set(levels)) for name, levels in strata}}  # type: ignore[dict-item]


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
        raise InputError(f"The model uses the assay {absent[0]!r}. Give it as --assay {absent[0]}=FILE.")
    return files
