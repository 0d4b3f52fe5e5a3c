"""The `labels` section: the reader's words for what the study file names."""
# ruff: noqa: RUF012  (pydantic copies these defaults)

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, StringConstraints

from survcore.study.section import Many, StudySection, Text, repeats, stands_for
from survcore.study.wording import examples, spelling, suggestion

if TYPE_CHECKING:
    from survcore.study.schema import Study

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=120)]
Noun = Annotated[Many[Words], Field(max_length=2)]


class Label(StudySection):
    """The words for a variable."""

    label: Words | None = None
    """What to call it. Text alone stands for this key."""
    unit: Words | None = None
    """The unit of its values."""
    levels: dict[Text, Words] = {}
    """Its levels, or the values 0 and 1, each with its words."""


class AssayLabel(Label):
    """The words for an assay."""

    label: Words | None = None
    """With `expression`, the variable `rna:GATA3` reads "GATA3 expression". Text alone stands for this key."""
    unit: Words | None = None
    """The unit of each feature."""
    levels: dict[Text, Words] = {}
    """The words for each feature's values, as in `{0: wild type, 1: mutated}`."""
    feature: Noun = []
    """The word for a feature, such as `gene`."""


class Labels(StudySection):
    """The [words](report.md#your-words) of the report, its figures and the methods. The tables keep the names."""

    sample: Noun = []
    """The word for a sample, such as `patient`. An irregular plural follows it, as in `[woman, women]`."""
    endpoints: dict[Text, Words] = {}
    """Endpoints, each with the name for being free of all its causes, such as `progression-free survival`."""
    causes: dict[Text, Words] = {}
    """Causes, each with its words."""
    variables: dict[Text, Annotated[Label, stands_for("label")]] = {}
    """Columns, or features such as `rna:GATA3`."""
    assays: dict[Text, Annotated[AssayLabel, stands_for("label")]] = {}
    """Assays, or tables of markers."""
    models: dict[Text, Words] = {}
    """Risk analyses, each with the name for the model of its `terms`, in place of "the clinical model"."""


def label_problems(study: "Study") -> Iterator[str]:
    """Each starts with a key. Two things with one label would be taken for one."""
    labels = study.labels
    causes = [cause for endpoint in study.endpoints.values() for cause in endpoint.cause_names]
    sections = {"endpoints": list(study.endpoints), "causes": causes, "assays": [*study.assays, *study.markers]}
    risks: dict[str, Any] = {name: each for name, each in study.analyses.items() if each.kind == "risk"}
    sections["models"] = list(risks)
    for section, known in sections.items():
        for name in getattr(labels, section):
            if name not in known:
                yield f"{section}: {name!r} is not defined. {suggestion(name, known)}"
    for name, model in labels.models.items():
        if name in risks and model in risks[name].compare:
            yield f"models.{name}: {model!r} already names a model of `compare`. Choose other words."
    for endpoint in study.endpoints.values():
        yield from _alike("causes", [*endpoint.cause_names, "censored"], labels.causes)
    words = {spelling(name): each.label for name, each in labels.variables.items() if each.label}
    for analysis in study.analyses.values():
        names = {spelling(name): name for name in (*analysis.covariates, *analysis.design_columns)}
        yield from _alike("variables", list(names.values()), {names[key]: words[key] for key in names.keys() & words})
    for section, entries in (("variables", labels.variables), ("assays", labels.assays)):
        for name, label in entries.items():
            yield from _alike(f"{section}.{name}.levels", [*label.levels, "all"], label.levels)


def _alike(key: str, names: list[str], words: Mapping[str, str]) -> Iterator[str]:
    names = list(dict.fromkeys(names))
    for label in repeats(words.get(name, name) for name in names):
        same = [name for name in names if words.get(name, name) == label]
        yield f"{key}: {examples(same)} would all read {label!r}. Give each its own words."
