"""Draws one analysis, or one grid, from its result tables."""

import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from jinja2 import Environment

from survcore.analyses import KINDS
from survcore.disclosure.folder import as_shared, disclosed_files
from survcore.report.chapter import Chapter
from survcore.report.checklists import CHECKLISTS, as_answered
from survcore.report.drawing import for_paper
from survcore.report.exports import Exports
from survcore.report.formats import coarse_shares
from survcore.report.fragment import Fragment, templates
from survcore.report.glossary import terms_of
from survcore.report.grid import GridResults
from survcore.report.manuscript import manuscript_tables
from survcore.report.nouns import Nouns
from survcore.report.references import REFERENCES
from survcore.report.section import Results
from survcore.report.vocabulary import Vocabulary
from survcore.study.schema import Study


def draw(study: Study, name: str, results: Path) -> tuple[list[Fragment], dict[str, bytes]]:
    """Its parts of the page, and its figures' files by their path in the results folder."""
    with as_shared(study, results, [name, *study.grids.get(name, ())]) as shared:
        fragments, files = _draw(study, name, shared)
        return fragments, files | (disclosed_files(shared) if study.study.disclosure else {})


def _draw(study: Study, name: str, results: Path) -> tuple[list[Fragment], dict[str, bytes]]:
    layouts = templates(results if study.study.disclosure else None)
    if name in study.grids:
        first = next(iter(study.grids[name]))
        across = KINDS[study.analyses[first].kind].grid
        assert across
        with in_own_words(Vocabulary(study, first)) as nouns:
            grid = pkgutil.resolve_name(across.section)(study, name, results)
            drawn = [_overview(grid, nouns, layouts)]
        drawn += [_chapter(Results(study, cell, results / cell), layouts, grid) for cell in grid.in_full]
    else:
        drawn = [_chapter(Results(study, name, results / name), layouts)]
    return [fragment for fragment, _ in drawn], {path: file for _, files in drawn for path, file in files.items()}


@contextmanager
def in_own_words(words: Vocabulary) -> Iterator[Nouns]:
    nouns = Nouns(words)
    is_masked = bool(words.study.study.disclosure)
    with for_paper(words.study.paper, nouns.text, every_step=not is_masked), coarse_shares(is_masked):
        yield nouns


def _overview(grid: GridResults, nouns: Nouns, layouts: Environment) -> tuple[Fragment, dict[str, bytes]]:
    exports = Exports()
    exports.gather(grid.name, grid.blocks)
    layout: Any = layouts.get_template("grid.html").module
    places = layout.summary(grid), layout.contents(grid), layout.body(grid), ""
    summary, contents, body, checklist = map(nouns.html, places)
    methods = [nouns.text(grid.methods)]
    tables = list(exports.tables)
    fragment = Fragment(grid.name, summary, contents, body, checklist, methods, tables, exports.interactive)
    return replace(fragment, terms=list(grid.terms)), exports.files


def _chapter(
    source: Results, layouts: Environment, grid: GridResults | None = None
) -> tuple[Fragment, dict[str, bytes]]:
    kind = KINDS[source.analysis.kind]
    exports = Exports(source.words.unlabelled)
    with in_own_words(source.words) as nouns:
        section = pkgutil.resolve_name(kind.section)(source)
        chapter = Chapter(source, grid.within(source.name, section) if grid else section)
        for part in chapter.parts.values():
            exports.gather(source.name, part.blocks)
    listed = chapter.check_tables + (chapter.result_tables if source.study.study.show_samples else [])
    tables = list(exports.tables | dict.fromkeys(f"{source.name}/{table}" for table in listed))
    items, reference = CHECKLISTS[chapter.section.checklist]
    layout: Any = layouts.get_template("chapter.html").module
    answers = pkgutil.resolve_name(kind.answers)(source) if kind.answers else {}
    checklist = layout.checklist(chapter, as_answered(items, answers), REFERENCES[reference])
    summary, contents, body = map(nouns.html, (layout.summary(chapter), layout.contents(chapter), layout.body(chapter)))
    methods = list(map(nouns.text, chapter.methods))
    for_word = manuscript_tables(chapter.parts.values(), nouns.text) if source.study.paper.word else []
    fragment = Fragment(source.name, summary, contents, body, checklist, methods, tables, exports.interactive, for_word)
    # The summary of the study gives a grid as a whole.
    return replace(fragment, summary="" if grid else summary, terms=terms_of(source)), exports.files
