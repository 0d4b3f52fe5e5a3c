"""Fitted models with all that it takes to apply them to raw data, and their file."""

import hashlib
import json
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config

from survcore.cohort.assays.batch_effects import FEWEST_FOR_SD
from survcore.cohort.assays.library_sizes import Reference
from survcore.cohort.assays.recipes import CleaningContext, Recipe
from survcore.cohort.clinical.derivation import derived_among, rederive
from survcore.cohort.clinical.derived import Learned
from survcore.cohort.scores.scoring import Scoring
from survcore.errors import InputError
from survcore.estimators import alleles as genotypes
from survcore.estimators.alleles import find_features
from survcore.estimators.prediction.model import WITH_SIGNATURE, RiskModel
from survcore.estimators.risk import warn_of_short_strata
from survcore.estimators.sample import named_columns
from survcore.estimators.terms import Term
from survcore.results.files import write_text
from survcore.study.assays import Assay
from survcore.study.samples import Samples
from survcore.study.wording import examples
from survcore.text import STR

VERSION = 3
LIBRARY_ASSAY = "features"
COLUMNS = ["sample", "model", "predictors", "cause", "horizon", "risk", "outside"]


@with_config(ConfigDict(allow_inf_nan=False, extra="forbid"))
@dataclass(frozen=True, kw_only=True)
class Predictor:
    format: Literal["survcore risk model"] = "survcore risk model"
    version: int = VERSION
    unit: str = "time units"
    origin: str = "the time origin"
    start: float | None = None
    horizons: tuple[float, ...] = ()
    samples: Samples | None = None  # how the training files were read
    units: dict[str, str] = field(default_factory=dict)  # of the columns whose file gave one
    assays: dict[str, Assay] = field(default_factory=dict)
    term_recipes: dict[str, Recipe] = field(default_factory=dict)  # for the terms that are features
    signature_assays: tuple[str, ...] = ()  # if several, the models name a feature as `assay:feature`
    signature_recipes: tuple[Recipe, ...] = ()
    source_recipes: dict[str, Recipe] = field(default_factory=dict)  # for the features that `derive` reads
    learned: Learned = field(default_factory=Learned)  # by the variables of `samples.derive`
    library_references: dict[str, Reference] = field(default_factory=dict)  # by assay
    scorings: dict[str, Scoring] = field(default_factory=dict)  # by derived assay
    models: tuple[RiskModel, ...]

    def __repr__(self) -> str:
        return "\n\n".join(map(repr, self.models))

    @property
    def _recipes(self) -> tuple[Recipe, ...]:
        return (*self.term_recipes.values(), *self.signature_recipes, *self.source_recipes.values())

    @property
    def variables(self) -> list[str]:
        """The terms and strata."""
        return [*(str(term.variable) for term in self.terms), *map(str, self.models[0].stratified_by)]

    @property
    def terms(self) -> list[Term]:
        """Of all the models, each variable once."""
        return list({term.variable: term for model in self.models for term in model.design.terms}.values())

    @property
    def imputed(self) -> list[str]:
        """The terms that a sample may lack."""
        return [str(term.variable) for term in self.terms] if any(model.imputer for model in self.models) else []

    @property
    def predictors(self) -> list[str]:
        return list(dict.fromkeys(model.predictors for model in self.models))

    def only(self, *predictors: str) -> "Predictor":
        """The models with these `predictors`, which need only their own terms and assays."""
        if not predictors or not set(predictors) <= set(self.predictors):
            raise InputError(f"predictors is {list(predictors)}. Choose among {examples(self.predictors, 20)}.")
        if set(predictors) == set(self.predictors):
            return self
        kept = replace(self, models=tuple(model for model in self.models if model.predictors in predictors))
        variables = kept.variables
        columns = set(map(self.samples.column_of, self.samples.variables_behind(variables))) if self.samples else set()
        kept = replace(
            kept,
            term_recipes={term: recipe for term, recipe in self.term_recipes.items() if term in variables},
            signature_recipes=self.signature_recipes if WITH_SIGNATURE in predictors else (),
            source_recipes={column: recipe for column, recipe in self.source_recipes.items() if column in columns},
        )
        return replace(kept, scorings={name: each for name, each in self.scorings.items() if name in kept.needed})

    def knows(self, frame: pd.DataFrame) -> np.ndarray:
        """Which rows have a stratum and levels that every model has seen."""
        return np.all([model.knows(frame) for model in self.models], axis=0)

    def outside(self, covariates: pd.DataFrame) -> pd.Series:
        """For each row, the terms of any model that lie outside their range in training."""
        ranges = dict.fromkeys(each for model in self.models for each in model.ranges)
        return replace(self.models[0], ranges=tuple(ranges)).outside(covariates)

    def label(self, recipe: Recipe) -> str:
        """How the models name a feature of the signature."""
        return f"{recipe.assay}:{recipe.feature}" if len(self.signature_assays) > 1 else recipe.feature

    @property
    def needed(self) -> dict[str, list[str]]:
        """The features that the models read, by assay. Those of a derived assay are made from its origin."""
        needed: dict[str, dict[str, None]] = {}
        for recipe in self._recipes:
            needed.setdefault(recipe.assay, {})[recipe.feature] = None
        return {assay: list(features) for assay, features in needed.items()}

    @property
    def supplied(self) -> list[str]:
        """The assays that new samples must have."""
        return list(dict.fromkeys(map(self._origin, self.needed)))

    def _origin(self, assay: str) -> str:
        return self.scorings[assay].origin if assay in self.scorings else assay

    @property
    def alleles(self) -> dict[str, pd.DataFrame]:
        """For each assay of genotypes, the variants to supply and the alleles that the model counts."""
        recipes = pd.DataFrame(map(vars, self._recipes))
        tables = {
            assay: recipes[recipes["assay"] == assay].drop_duplicates("feature").set_index("feature")[genotypes.COLUMNS]
            for assay in self.needed
        }
        return {assay: table for assay, table in tables.items() if genotypes.has_alleles(table)}

    def batches(self, assay: str) -> set[str]:
        """The batches whose constants were learned. Empty if the assay's features are not corrected for batch."""
        members = (recipe for scoring in self.scorings.values() for recipe in scoring.recipes)
        recipes = (*self.term_recipes.values(), *self.signature_recipes, *members)
        return {label for each in recipes if each.assay == assay and each.levelling for label in each.levelling.batches}

    def with_derived(self, covariates: pd.DataFrame) -> pd.DataFrame:
        """With each derived variable that the frame lacks, made from its other columns."""
        if self.samples is None:
            return covariates
        derive = {name: text for name, text in self.samples.derive.items() if name not in covariates}
        samples = self.samples.model_copy(update={"derive": derive})
        absent = [name for name in derived_among(samples, self.variables) if name not in covariates]
        return covariates.assign(**rederive(samples, covariates, absent, self.learned)[0]) if absent else covariates

    def cleaned(
        self, covariates: pd.DataFrame, assays: Mapping[str, pd.DataFrame], contexts: Mapping[str, CleaningContext]
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The covariates with the terms that are features, and the signature's features."""

        def values(recipe: Recipe) -> np.ndarray:
            raw = assays[recipe.assay][recipe.feature].reindex(covariates.index)
            return recipe.apply(raw.to_numpy(float), contexts[recipe.assay])

        terms = {term: values(recipe) for term, recipe in self.term_recipes.items()}
        signature = {self.label(recipe): values(recipe) for recipe in self.signature_recipes}
        return covariates.assign(**terms), pd.DataFrame(signature, covariates.index)

    def predict(
        self,
        covariates: pd.DataFrame,
        horizons: ArrayLike = (),
        *,
        assays: Mapping[str, pd.DataFrame] | None = None,
        alleles: Mapping[str, pd.DataFrame] | None = None,
        batches: Mapping[str, pd.Series] | None = None,
        same_batches: bool = False,
    ) -> pd.DataFrame:
        """A row for each sample, model, cause and horizon. `assays` are samples x features, whole and uncleaned.

        An assay of genotypes needs its `alleles`: `effect_allele` and `other_allele`, indexed by variant.
        One that is corrected for batch needs each sample's in `batches`. They are new ones, unless `same_batches`.
        """
        covariates = named_columns(covariates)
        ids = covariates.index
        assays = {name: named_columns(values) for name, values in (assays or {}).items()}
        values = {}
        contexts = {}
        for name in self.supplied:
            if name not in assays:
                raise InputError(f"The model needs the assay {name!r}. Give it among the assays.")
            strays = ids[~ids.isin(assays[name].index)]
            if len(strays):
                raise InputError(f"{name} lacks {len(strays)} of the samples, such as {strays[0]!r}. Leave them out.")
            labels = self._batch_labels(name, (batches or {}).get(name), ids, same_batches)
            contexts[name] = CleaningContext(self._library_sizes(name, assays[name].reindex(ids)), labels, same_batches)
        for name, features in self.needed.items():
            origin = self._origin(name)
            whole = assays[origin]
            if name in self.scorings:
                contexts[name] = contexts[origin]
                variants = (alleles or {}).get(origin)
                values[name] = self.scorings[name].of_frame(features, whole.reindex(ids), variants, contexts[name])
                continue
            if name in self.alleles:
                whole = _aligned(name, whole, (alleles or {}).get(name), self.alleles[name])
            whole = whole.loc[:, ~whole.columns.duplicated(keep=False)]
            columns = find_features(pd.Index(features), whole.columns)
            absent = [feature for feature, column in zip(features, columns, strict=True) if column < 0]
            if absent:
                raise InputError(f"{name} lacks {len(absent)} feature(s) that the model uses: {absent[:10]}.")
            values[name] = whole.iloc[:, columns].set_axis(features, axis=1)
        sources = {name: values[each.assay][each.feature].reindex(ids) for name, each in self.source_recipes.items()}
        covariates = self.with_derived(covariates.assign(**sources))
        risks = self.risks(*self.cleaned(covariates, values, contexts), self.checked(horizons))
        warn_of_short_strata(risks.loc[risks["risk"].isna(), "sample"].nunique())
        return risks

    def _library_sizes(self, assay: str, whole: pd.DataFrame) -> np.ndarray:
        if assay not in self.library_references:
            return whole.sum(axis=1, numeric_only=True).to_numpy(float)
        counts = whole.select_dtypes("number")
        rows = counts.to_numpy(float, na_value=np.nan)
        return self.library_references[assay].sizes(lambda: rows, counts.columns, assay)

    def _batch_labels(self, assay: str, given: pd.Series | None, ids: pd.Index, same_batches: bool) -> np.ndarray:
        learned = self.batches(assay)
        if not learned:
            return np.full(len(ids), "", object)
        if given is None or given.reindex(ids).isna().any():
            raise InputError(
                f"The model corrects {assay!r} for batch. Give every sample's, as batches={{{assay!r}: ...}}."
            )
        labels = given.reindex(ids).astype(STR)
        small = (labels.map(labels.value_counts()) < FEWEST_FOR_SD) & ~labels.isin(learned if same_batches else ())
        if small.any():
            raise InputError(
                f"The batch {labels[small].iloc[0]!r} of {assay} has under {FEWEST_FOR_SD} samples, too few to correct "
                "for it. If it is a batch of the training samples, pass same_batches=True."
            )
        return labels.to_numpy(object)

    def checked(self, horizons: ArrayLike) -> np.ndarray:
        times = np.unique(np.asarray(horizons if np.size(horizons) else self.horizons, float))
        end = max(stratum.followed_to for stratum in self.models[0].strata)
        if not len(times):
            raise InputError("The model was saved without horizons. Give at least one.")
        wrong = times[~((times > (self.start or 0)) & (times <= end))]
        if np.size(horizons) and len(wrong):
            raise InputError(
                f"The horizon {wrong[0]:g} is outside the model's follow-up, {self.start or 0:g} to {end:g} "
                f"{self.unit}. Risks are not extrapolated."
            )
        return times

    def risks(self, covariates: pd.DataFrame, features: pd.DataFrame, horizons: ArrayLike) -> pd.DataFrame:
        """As `predict`, from cleaned values. A model with cut-points gives each sample's `group` in all its rows."""
        tables = []
        for model in self.models:
            rows = pd.DataFrame({"sample": covariates.index, "outside": model.outside(covariates).array})
            rows = rows.assign(model=model.model, predictors=model.predictors)
            cuts = model.cut_points
            if cuts:
                risk = model.known_risks(covariates, [cuts.horizon], features=features).iloc[:, 0]
                rows["group"] = cuts.groups(risk).array
            for cause in model.causes:
                risks = model.known_risks(covariates, horizons, features=features, cause=cause)
                tables += [rows.assign(cause=cause, horizon=at, risk=risk.to_numpy()) for at, risk in risks.items()]
        table = pd.concat(tables, ignore_index=True)
        return table[[*COLUMNS, *table.columns.intersection(["group"])]]

    def to_json(self) -> str:
        # A polygenic score has millions of values, which are neither copied nor indented in Python.
        content = json.loads(_ADAPTER.dump_json(self, exclude={"scorings"}))
        content |= _ADAPTER.dump_python(self, mode="json", include={"scorings"})
        return _CONTENT.dump_json(content | {"checksum": _checksum(content)}, indent=1).decode() + "\n"


_ADAPTER = TypeAdapter(Predictor)
_CONTENT = TypeAdapter(dict[str, Any])


def _aligned(assay: str, copies: pd.DataFrame, alleles: pd.DataFrame | None, variants: pd.DataFrame) -> pd.DataFrame:
    """The model's `variants` among these samples' copies of their own effect alleles."""
    if alleles is None:
        raise InputError(
            f"The model counts alleles in {assay!r}. Say which the new values count, as alleles={{{assay!r}: table}} "
            "with effect_allele and other_allele for each variant. If they are the same, give model.alleles."
        )
    if copies.columns.has_duplicates or alleles.index.has_duplicates:
        raise InputError(f"{assay} or its alleles name a variant twice. Keep one.")
    copies = copies.select_dtypes("number")
    theirs = alleles.reindex(copies.columns)
    if genotypes.FREQUENCY not in theirs:
        theirs[genotypes.FREQUENCY] = genotypes.allele_frequency(copies.mean(), copies.count())
    alignment = genotypes.align(variants, theirs)
    alignment.refuse_problems(variants.index, assay)
    if alignment.ambiguous.any():
        warnings.warn(" ".join(alignment.notes(variants.index)), stacklevel=3)
    found = alignment.rows >= 0
    names = variants.index[found]
    swapped = alignment.swapped[found]
    values = copies.iloc[:, alignment.rows[found]].to_numpy(float, copy=True, na_value=np.nan).T
    values[swapped] = genotypes.copies_of_other_allele(values[swapped], names[swapped])
    return pd.DataFrame(values.T, copies.index, names)


def _checksum(content: dict[str, Any]) -> str:
    """Of the content and not its layout. Without it, one damaged digit would give other risks unnoticed."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def save_model(model: RiskModel, path: Path | str, *, alleles: pd.DataFrame | None = None, **about: Any) -> None:
    """Write a model as JSON. `about` may give its unit, origin, start and horizons.

    If the features are genotypes, `alleles` has their `effect_allele` and `other_allele`, indexed by variant.
    """
    others = [name for name in model.features if not isinstance(name, str)]
    if others:
        raise InputError(f"The feature {others[0]!r} is not named by text, so no file could supply it. Rename it.")
    recipes = tuple(Recipe(LIBRARY_ASSAY, str(name)) for name in model.features)
    if alleles is not None:
        recipes = tuple(recipe.counting(alleles) for recipe in recipes)
    about["horizons"] = tuple(np.ravel(about.get("horizons", ())).astype(float).tolist())
    write_text(Predictor(models=(model,), signature_recipes=recipes, **about).to_json(), Path(path))


def load_model(path: Path | str) -> Predictor:
    """Read a model file. It is only ever parsed as data."""
    try:
        head = _CONTENT.validate_json(Path(path).read_text(encoding="utf-8-sig", errors="replace"))
        if head.get("format") != Predictor.format:
            raise InputError(f"{path} is not a survcore risk model. A risk analysis writes one as model.json.")
        version = head.get("version")
        if version not in range(1, VERSION + 1):
            raise InputError(
                f"{path} has format version {version}, and this survcore reads up to {VERSION}. "
                "Use the survcore that wrote it, or fit the model again."
            )
        checksum = head.pop("checksum", None)
        if checksum != (None if version == 1 else _checksum(head)):
            raise InputError(f"{path} has been damaged or edited: it does not match its checksum. Get a fresh copy.")
        # Version 2 added the checksum, and version 3 alleles, batches and library sizes, which a model may go without.
        predictor = _ADAPTER.validate_json(json.dumps(head | {"version": VERSION}))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "the top"
        raise InputError(f"{path} is not a sound model file, at {place}: {fault['msg']}. Get a fresh copy.") from None
    if not predictor.models:
        raise InputError(f"{path} holds no model. Get a fresh copy.")
    return predictor
