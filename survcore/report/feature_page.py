"""A page for the one feature that leads an analysis's folder, with its figures' files."""

from pathlib import Path

from survcore.disclosure.folder import as_shared
from survcore.errors import InputError
from survcore.report.atlas.pairs import Pairs
from survcore.report.draw import in_own_words
from survcore.report.exports import Exports
from survcore.report.fragment import templates
from survcore.report.scan.features import feature_fold, features_guide
from survcore.report.scan.wording import ScanWording
from survcore.report.section import Note, Results
from survcore.results.tables import tsv_bytes
from survcore.study.schema import Study

PAGE = "feature.html"


def feature_files(study: Study, name: str, results: Path, endpoint: str | None) -> dict[str, bytes]:
    """By their path in a folder of their own."""
    with as_shared(study, results, [name]) as shared:
        source = Results(study, name, shared / name)
        introduction = ""
        if endpoint:
            source = Pairs.of_endpoint(source, endpoint, endpoint)
            introduction = source.introduction(endpoint)
        fits = source.table("leading")
        if fits.empty:
            raise InputError("This feature's estimates rest on so few that `disclosure` withholds them.")
        feature = fits["feature"].iloc[0]
        exports = Exports(source.words.unlabelled)
        with in_own_words(source.words) as nouns:
            wording = ScanWording.of(source)
            blocks = [
                introduction,
                *feature_fold(source, wording, feature, fits, first=True).blocks,
                Note(features_guide(source, wording)),
                Note(study.study.disclosure.statement if study.study.disclosure else ""),
            ]
            exports.gather(".", blocks, feature)
    page = templates().get_template(PAGE).render(title=feature, study=study.study.title, name=name, blocks=blocks)
    return exports.files | {PAGE: nouns.html(page).encode(), "leading.tsv": tsv_bytes(fits)}
