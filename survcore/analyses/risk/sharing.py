"""What a model file keeps of the study's settings: only what it takes to read new samples, and names nobody."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from survcore.analyses.risk.predictor import Predictor
from survcore.readers.cells import is_number
from survcore.study.assays import Assay, AssayFile
from survcore.study.samples import Factor, Samples
from survcore.study.schema import Study
from survcore.study.sharing import file_role, is_plain, source_roles
from survcore.study.wording import spelling

# Of the keys that say how a file is read, those that `like_trained` applies to a new one.
_INHERITED = (
    *("measure", "repeated_features", "flagged_features", "below_limit", "above_limit", "batch", "variant_classes"),
)


def with_shared_settings(predictor: Predictor, study: Study, cleared: Collection[str]) -> Predictor:
    """A factor that is made of IDs keeps only its name, so new samples need a column of that name."""
    assert predictor.samples
    roles = source_roles(study)
    safe = {spelling(name) for name in study.samples.factors if f"samples.factors.{name}.merge" in cleared}
    samples = Samples.model_construct(
        path=Path(file_role(study.samples.path, roles)),
        id=study.samples.id,
        missing=_codes(study.samples.missing),
        factors={
            name: each if spelling(name) in safe else Factor() for name, each in predictor.samples.factors.items()
        },
    )
    assays = {}
    for name in predictor.assays:
        assay = study.assays[name]
        kept = {key: value for key, value in assay if key in _INHERITED or key not in AssayFile.model_fields}
        del kept["include"]  # the model's features are chosen already
        assays[name] = Assay(path=Path(file_role(assay.path, roles)), missing=_codes(assay.missing), **kept)
    return replace(predictor, samples=samples, assays=assays)


def _codes(missing: list[str]) -> list[str]:
    """Without its code, a word in new data is refused, but a number would be taken for a value."""
    return [code for code in missing if is_plain(code) or is_number(code)]
