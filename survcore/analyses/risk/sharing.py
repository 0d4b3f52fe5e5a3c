"""What a model file keeps of the study's settings: only what it takes to read new samples, and names nobody."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from survcore.analyses.risk.predictor import Predictor
from survcore.cohort.clinical.derived import Learned
from survcore.readers.cells import fold, is_number
from survcore.study.assays import Assay, AssayFile
from survcore.study.expression import columns_of
from survcore.study.parser import parse
from survcore.study.samples import Factor, Samples
from survcore.study.schema import Study
from survcore.study.sharing import file_role, is_plain, source_roles
from survcore.study.sources import ColumnRule
from survcore.study.wording import spelling

# Of the keys that say how a file is read, those that `like_trained` applies to a new one.
_INHERITED = (
    *("measure", "repeated_features", "flagged_features", "below_limit", "above_limit", "batch", "variant_classes"),
)


def with_shared_settings(predictor: Predictor, study: Study, cleared: Collection[str]) -> Predictor:
    """A factor or a derived variable that is made of IDs keeps only its name, and new samples need that column."""
    assert predictor.samples
    roles = source_roles(study)
    safe = {spelling(name) for name in study.samples.factors if f"samples.factors.{name}.merge" in cleared}
    derive = {name: text for name, text in predictor.samples.derive.items() if f"samples.derive.{name}" in cleared}
    read = {fold(study.samples.column_of(name)) for name in study.samples.variables_behind(predictor.variables)}
    learned = Learned(
        {name: own for name, own in predictor.learned.constants.items() if name in derive},
        {
            name: [] if any(re.search(r"\d{3}", level) for level in levels) else levels  # which may be people's numbers
            for name, levels in predictor.learned.levels.items()
            if any(name in columns_of(parse(text)) for text in derive.values())
        },
    )
    samples = Samples.model_construct(
        path=Path(file_role(study.samples.path, roles)),
        id=study.samples.id,
        missing=_codes(study.samples.missing),
        columns={name: _shared_rule(rule) for name, rule in study.samples.column_rules().items() if fold(name) in read},
        derive=derive,
        partial_dates=study.samples.partial_dates,
        factors={
            name: each if spelling(name) in safe else Factor() for name, each in predictor.samples.factors.items()
        },
    )
    assays = {}
    for name in predictor.assays:
        assay = study.measured_assays[name]
        kept = {key: value for key, value in assay if key in _INHERITED or key not in AssayFile.model_fields}
        del kept["include"]  # the model's features are chosen already
        assays[name] = Assay(path=Path(file_role(assay.path, roles)), missing=_codes(assay.missing), **kept)
    return replace(predictor, samples=samples, assays=assays, learned=learned)


def _shared_rule(rule: ColumnRule) -> ColumnRule:
    recode = {old: new for old, new in rule.recode.items() if _codes([old]) and _codes([new or ""])}
    return ColumnRule(missing=_codes(rule.missing), recode=recode)


def _codes(missing: list[str]) -> list[str]:
    """Without its code, a word in new data is refused, but a number would be taken for a value."""
    return [code for code in missing if is_plain(code) or is_number(code)]
