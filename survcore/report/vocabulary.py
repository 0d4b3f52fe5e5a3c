"""Puts the study's `labels` in place of its names, once, in the settings and tables that a section reads.

Both are changed alike, so a section compares and prints them as it would the names, and knows nothing of labels.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import pandas as pd

from survcore.analyses.common_tables import OUTCOME
from survcore.study.labels import AssayLabel, Label, Labels
from survcore.study.risk import CLINICAL
from survcore.study.schema import Study
from survcore.study.section import StudySection
from survcore.study.wording import spelling
from survcore.text import STR

S = TypeVar("S", bound=StudySection)
Rename = Callable[[str], str]

# The keys of an analysis or endpoint, and the columns of a table, by what they name.
VARIABLE_KEYS = (
    *("terms", "adjust", "strata", "variables", "group_by", "weights", "cluster", "censoring_groups", "auxiliary"),
    *("splines", "per", "interaction", "interactions", "validate_by", "by_time", "describe"),
)
CAUSE_KEYS = ("cause", "causes", "first_of", "tie_order", "after", "transitions")
ASSAY_KEYS = ("assay", "markers", "feature_adjust", "principal_components")
TERM_COLUMNS = ("variable", "term", "modifier", "interaction")
CAUSE_COLUMNS = ("cause", "status", "state", "from", "to")
FEATURE_COLUMNS = ("feature", "top_feature")
SENTENCE_COLUMNS = ("message", "note", "step", "sentence")

# The messages use these in their own sense.
OUR_WORDS = {"event", "events", "time", "risk", "group", "score", "status", "model", "weight", "entry", "follow", "a"}

_DEATH = re.compile(r"death|dead|died|deceased|mortality", re.IGNORECASE)
_ANY_DEATH = re.compile(rf"(?<![a-z])(other|non|any|all.cause)|^({_DEATH.pattern})s?$", re.IGNORECASE | re.MULTILINE)
OVERALL_SURVIVAL = "overall survival"


@dataclass(frozen=True)
class Vocabulary:
    """The words of one analysis."""

    study: Study
    name: str

    @property
    def labels(self) -> Labels:
        return self.study.labels

    @property
    def _analysis(self) -> Any:
        return self.study.analyses[self.name]

    @property
    def _causes(self) -> list[str]:
        return self.study.endpoints[self._analysis.endpoint].cause_names

    @cached_property
    def _stated(self) -> dict[str, Label]:
        return {spelling(name): label for name, label in self.labels.variables.items()}

    @cached_property
    def _scanned(self) -> str | None:
        """The one source of the features in a column `feature`."""
        sources = list(self._analysis.features_by_assay) or [self._analysis.scanned_markers]
        return None if len(sources) > 1 else sources[0]

    @property
    def model(self) -> str:
        """The study's name for a risk analysis's model of its `terms`, if it has one."""
        return self.labels.models.get(self.name, "")

    def cause(self, name: str) -> str:
        return self.labels.causes.get(name, name)

    def assay(self, name: str) -> str:
        return self.labels.assays.get(name, AssayLabel()).label or name

    def variable(self, name: str) -> str:
        return self._label(name).label or name

    def level(self, variable: str, level: str) -> str:
        stated = {spelling(value): words for value, words in self._label(variable).levels.items()}
        return stated.get(spelling(level), level)

    def _label(self, variable: str) -> Label:
        """A feature takes from its assay what it does not state itself."""
        if variable == OUTCOME:
            return Label.model_construct(levels=self.labels.causes)
        own = self._stated.get(spelling(variable), Label())
        source, feature = self.study.split(variable)
        assay = self.labels.assays.get(source or "")
        if assay is None:
            return own
        label = own.label or (f"{feature} {assay.label}" if assay.label else None)
        return Label.model_construct(label=label, unit=own.unit or assay.unit, levels=own.levels or assay.levels)

    def term(self, term: str) -> str:
        """As the estimators write one: `grade=2`, a spline's `age'`, or a product of those with `*`."""
        if spelling(term) in self._stated:  # even if it holds those signs
            return self.variable(term)
        return "*".join(map(self._factor, term.split("*")))

    def _factor(self, term: str) -> str:
        variable, equals, level = term.partition("=")
        if equals:
            return f"{self.variable(variable)}={self.level(variable, level)}"
        variable = term.rstrip("'")
        return self.variable(variable) + term.removeprefix(variable)

    def _as_variable(self, feature: str) -> str:
        return f"{self._scanned}:{feature}" if self._scanned else feature

    @cached_property
    def _features(self) -> dict[str, str]:
        """The scanned features that have a label of their own."""
        named = ((self.study.split(name), each.label) for name, each in self.labels.variables.items())
        return {feature: label for (source, feature), label in named if label and source and source == self._scanned}

    def _feature_labels(self, features: pd.Series) -> pd.Series:
        """The study may write a name in another case than the assay does. An exact match comes first."""
        present = set(features.unique())
        inexact = {name.lower(): label for name, label in self._features.items() if name not in present}
        return _mapped(features, lambda name: self._features.get(name) or inexact.get(name.lower(), name))

    def _unit(self, variable: str) -> str:
        return self._label(variable).unit or ""

    def _contrast(self, variable: str) -> str:
        return f"{self.level(variable, '1')} against {self.level(variable, '0')}"

    def feature_levels(self) -> dict[str, str]:
        return self.labels.assays.get(self._scanned or "", AssayLabel()).levels

    @property
    def survival(self) -> str:
        """What it is called to have had none of the endpoint's causes."""
        stated = self.labels.endpoints.get(self._analysis.endpoint)
        if stated:
            return stated
        causes = [f"{cause}\n{self.cause(cause)}" for cause in self._causes]
        if all(map(_DEATH.search, causes)) and any(map(_ANY_DEATH.search, causes)):
            return OVERALL_SURVIVAL
        if len(causes) == 1 and self._causes != ["event"]:
            return f"freedom from {self.cause(self._causes[0])}"
        return "event-free survival"

    @property
    def event_free(self) -> str:
        return "alive" if self.survival.lower() == OVERALL_SURVIVAL else "event-free"

    def settings(self, section: S) -> S:
        """A copy of an analysis or an endpoint."""
        if not self.in_use:
            return section
        changes: dict[str, Any] = {}
        for key, value in section:
            if key in CAUSE_KEYS:
                changes[key] = _renamed(value, self.cause, values=key == "transitions")
            elif key in VARIABLE_KEYS:
                changes[key] = _renamed(value, self.variable)
            elif key in ASSAY_KEYS:
                changes[key] = _renamed(value, self.assay)
            elif key == "compare":
                changes[key] = {name: _renamed(terms, self.variable) for name, terms in value.items()}
            elif key == "profiles":
                changes[key] = {name: self._profile(values) for name, values in value.items()}
            elif isinstance(value, StudySection):
                changes[key] = self.settings(value)
        return section.model_copy(update=changes)

    def _profile(self, values: dict[str, Any]) -> dict[str, Any]:
        return {self.variable(name): self.level(name, str(value)) for name, value in values.items()}

    @cached_property
    def in_use(self) -> bool:
        return bool(self.labels.causes or self.labels.variables or self.labels.assays or self.model)

    def table(self, rows: pd.DataFrame) -> pd.DataFrame:
        """A table of variables or of leading features gains the column `variable_unit`, and the latter `contrast`."""
        if not self.in_use or rows.empty:
            return rows
        if "role" in rows and "variable" in rows:  # some of these are scanned features
            features = _mapped(rows["variable"], self._as_variable)
            rows = rows.assign(variable=rows["variable"].mask(rows["role"] == "feature", features))
        texts = [column for column in rows if _is_text(rows[column])]
        renames: dict[str, Rename] = dict.fromkeys(TERM_COLUMNS, self.term) | dict.fromkeys(CAUSE_COLUMNS, self.cause)
        renames |= dict.fromkeys(SENTENCE_COLUMNS, self.sentence) | {"assay": self.assay}
        renames |= dict.fromkeys(FEATURE_COLUMNS, self.term) if not self._scanned else {}
        changes = {column: _mapped(rows[column], renames[column]) for column in texts if column in renames}
        for column in texts:
            if column in FEATURE_COLUMNS and self._features:
                changes[column] = self._feature_labels(rows[column])
            owners = self._owners(rows, column)
            if owners is not None:
                changes[column] = self._levels(owners, rows[column])
        if "variable" in texts:
            changes["variable_unit"] = _mapped(rows["variable"], self._unit)
        elif "feature" in texts and not {"binary", "above", "residual"}.isdisjoint(rows):  # these show its values
            variables = _mapped(rows["feature"], self._as_variable)
            changes["variable_unit"] = _mapped(variables, self._unit)
            if "binary" in rows:
                changes["contrast"] = _mapped(variables, self._contrast)
        labelled = rows.assign(**changes)
        return self._with_indicators(rows, labelled) if {"per", "spline", "level"} <= set(rows) else labelled

    def _owners(self, rows: pd.DataFrame, column: str) -> pd.Series | None:
        """For a column of levels, the variable that each is of."""

        def setting(key: str) -> pd.Series | None:
            name = getattr(self._analysis, key, None)
            return pd.Series(name, rows.index) if name else None

        match column:
            case "level":
                return rows.get("variable")
            case "subgroup":
                return rows.get("modifier")
            case "level_0" | "level_1":
                return setting("interaction")
            case "centre":
                return setting("validate_by")
            case "reference":
                return rows["variable"] if "variable" in rows else setting("group_by")
            case "group" if {"predictors", "predicted", "set"}.isdisjoint(rows):  # those number or name their own
                if "feature" in rows:
                    return _mapped(rows["feature"], self._as_variable)
                return rows["variable"] if "variable" in rows and "level" not in rows else setting("group_by")
        return None

    def _levels(self, variables: pd.Series, levels: pd.Series) -> pd.Series:
        levels = levels.astype(STR)
        for variable in variables.dropna().unique():
            if self._label(variable).levels:
                own = variables.eq(variable).fillna(False).to_numpy(bool)
                words = {level: self.level(variable, level) for level in levels[own].dropna().unique()}
                levels = levels.mask(own, levels.map(words))
        return levels

    def _with_indicators(self, coefficients: pd.DataFrame, labelled: pd.DataFrame) -> pd.DataFrame:
        """A number whose 0 and 1 have words reads as a factor."""
        variables = coefficients["variable"]
        absent = _mapped(variables, lambda name: self.level(name, "0"))
        present = _mapped(variables, lambda name: self.level(name, "1"))
        is_number = coefficients["level"].isna() & (coefficients["per"] == 1) & ~coefficients["spline"]
        chosen = (is_number & (absent != "0") & (present != "1")).fillna(False).astype(bool)
        return labelled.assign(
            level=labelled["level"].astype(STR).mask(chosen, present),
            reference=labelled["reference"].astype(STR).mask(chosen, absent),
        )

    @cached_property
    def names(self) -> dict[str, str]:
        """Each name that this analysis uses and that has a label, with the label."""
        analysis = self._analysis
        words = {name: self.assay(name) for name in self.labels.assays}
        words |= {name: self.variable(name) for name in (*analysis.covariates, *analysis.design_columns)}
        words |= {name: self.term(name) for name in map("*".join, getattr(analysis, "interactions", ()))}
        words |= {name: self.cause(name) for name in self._causes} | self._features
        words[f"({CLINICAL})"] = f"({self.model or CLINICAL})"  # as a risk model's checks name it
        return {name: label for name, label in words.items() if label != name}

    @cached_property
    def _in_sentences(self) -> re.Pattern[str]:
        """A name that could be an English word counts only in quotes, or after a preposition or a count."""
        words = {name for name in self.names if re.fullmatch("[A-Za-z][a-z]*", name)}
        before = ("Missing", "no", "[Ff]or", "of", "[Ii]n", "by", "on", "with")
        after = "|".join([*(f"(?<=\\b{word} )" for word in before), r"(?<=\d )"])
        patterns = (
            "`[^`]*`",
            f"(?<=')(?:{any_of(self.names)})(?=')",
            f"(?<=')(?i:{any_of(self._features)})(?=')",
            rf"(?:{after})(?:{any_of(words - OUR_WORDS)})(?![\w-]|[.:]\w)",
            rf"(?<=Missing )(?:{any_of(words)})$",
            rf"(?<![\w.:])(?:{any_of(self.names.keys() - words)})(?!\w|[.:]\w)",
        )
        return re.compile("|".join(patterns))

    def sentence(self, text: str) -> str:
        """Settings between backticks stay as the study file has them."""
        features = {name.lower(): label for name, label in self._features.items()}

        def label(found: re.Match[str]) -> str:
            return self.names.get(found[0]) or features.get(found[0].lower(), found[0])

        return self._in_sentences.sub(label, text)

    def unlabelled(self, text: str) -> str:
        """With the names again, as for a file that must not move when a label changes."""
        names = {label.lower(): name for name, label in self.names.items()}
        if self.model:
            names[self.model.lower()] = CLINICAL
        return re.sub(rf"(?<!\w)(?:{any_of(names)})(?!\w)", lambda found: names[found[0]], text.lower())


def any_of(texts: Iterable[str]) -> str:
    """A pattern that prefers the longest."""
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)"


def _is_text(values: pd.Series) -> bool:
    return pd.api.types.infer_dtype(values, skipna=True) == "string" and values.notna().any()


def _mapped(values: pd.Series, rename: Rename) -> pd.Series:
    return values.map({value: rename(value) for value in values.dropna().unique()}).astype(STR)


def _renamed(setting: Any, rename: Rename, *, values: bool = False) -> Any:
    """Of a mapping, only the keys are names, unless `values`."""
    if isinstance(setting, dict):
        return {rename(key): _renamed(value, rename) if values else value for key, value in setting.items()}
    if isinstance(setting, list):
        return [_renamed(item, rename) for item in setting]
    return rename(setting) if isinstance(setting, str) else setting
