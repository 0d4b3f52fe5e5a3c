"""The study's own words for a sample and for a feature, in finished text."""

import re
from collections.abc import Iterable
from html import escape

from survcore.report.formats import capital
from survcore.report.vocabulary import Vocabulary, any_of

# Here the word means all who were drawn, or a specimen, and not one person.
_OTHER_SENSES = r"sample size|small-sample|(?:case-cohort|matched|[Aa]nother) sample\b|\bthe sample(?=[,.])"
_MARKUP = re.compile(r"(<(?:script|code)\b.*?</(?:script|code)>|<[^>]*>)", re.DOTALL)


class Nouns:
    def __init__(self, vocabulary: Vocabulary | None = None) -> None:
        self._forms: dict[str, tuple[str, str]] = {}
        kept: Iterable[str] = ()
        if vocabulary:
            self._add(["sample", "subject"], vocabulary.labels.sample)
            analysis = vocabulary.study.analyses[vocabulary.name]
            sources = [*analysis.features_by_assay, *filter(None, [analysis.scanned_markers])]
            assay = vocabulary.labels.assays.get(sources[0]) if len(sources) == 1 else None
            if assay:
                self._add([f"{vocabulary.assay(sources[0])} feature", "feature"], assay.feature)
            names = [*vocabulary.names.values(), *analysis.covariates, *analysis.design_columns]
            kept = [name for name in names if re.search(any_of(self._forms), name.lower())]
        self._pattern = re.compile(
            rf"`[^`]*`|{_OTHER_SENSES}|{any_of(kept)}"
            rf"|(?P<article>\b[Aa] )?(?<![\w.])(?P<noun>(?i:{any_of(self._forms)}))(?P<plural>s|\(s\))?(?!\w|\.\w)"
        )

    def _add(self, ours: list[str], theirs: list[str]) -> None:
        if theirs:
            forms = theirs[0], theirs[1] if len(theirs) > 1 else f"{theirs[0]}s"
            self._forms |= dict.fromkeys(map(str.lower, ours), forms)

    def text(self, text: str) -> str:
        return self._pattern.sub(self._replacement, text) if self._forms else text

    def html(self, html: str) -> str:
        """Tags, scripts and settings stay as they are."""
        if not self._forms:
            return html
        pieces = _MARKUP.split(str(html))
        pieces[::2] = [self._pattern.sub(lambda found: self._replacement(found, markup=True), p) for p in pieces[::2]]
        return "".join(pieces)

    def _replacement(self, found: re.Match[str], *, markup: bool = False) -> str:
        if not found["noun"]:
            return found[0]
        word = self._forms[found["noun"].lower()][bool(found["plural"])]
        word = capital(word) if found["noun"].istitle() else word
        article = found["article"] or ""
        if article and re.match("[aeio]", word):
            article = f"{article[0]}n "
        return article + (escape(word) if markup else word)
