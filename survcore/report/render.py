"""Builds the page, and the files that go with it, from a study's result tables."""

from collections.abc import Callable
from pathlib import Path, PurePath
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from survcore.report import METHODS, PAGE, WORKBOOK, assets, formats
from survcore.report.chapter import Chapter
from survcore.report.checklists import CHECKLISTS
from survcore.report.exports import Exports
from survcore.report.grid import Grid
from survcore.report.joint import section as joint
from survcore.report.methods import software_methods
from survcore.report.model import section as model
from survcore.report.references import REFERENCES, Bibliography
from survcore.report.risk import section as risk
from survcore.report.scan import section as scan
from survcore.report.section import Results, Section
from survcore.report.settings import shown_settings
from survcore.report.workbook import workbook
from survcore.study.schema import Study

KINDS: dict[str, Callable[[Results], Section]] = {
    "scan": scan.describe,
    "model": model.describe,
    "risk": risk.describe,
    "joint": joint.describe,
}


def render_report(study: Study, results: Path, provenance: dict[str, Any]) -> dict[str, bytes]:
    """Every file of the report, by its path in the results folder."""
    chapters, exports = [], Exports()
    grids = [Grid(study, name, results) for name in study.grids]
    in_overview = {cell for grid in grids for cell in grid.cells if cell not in grid.in_full}
    for grid in grids:
        exports.gather(grid.name, grid.blocks)
    for name, analysis in study.analyses.items():
        if name in in_overview:
            continue
        source = Results(study, name, results / name)
        chapters.append(chapter := Chapter(source, KINDS[analysis.kind](source)))
        for part in chapter.parts.values():
            exports.gather(name, part.blocks)
        exports.tables |= dict.fromkeys(f"{name}/{table}" for table in chapter.check_tables)
        if study.study.show_samples:
            exports.tables |= dict.fromkeys(f"{name}/{table}" for table in chapter.result_tables)
        source.forget_tables()

    bibliography = Bibliography()
    methods = {grid.name: [grid.methods] for grid in grids}
    methods |= {chapter.name: list(map(bibliography.resolve, chapter.methods)) for chapter in chapters}
    software = bibliography.resolve(software_methods(provenance["software"], study.study.seed))
    scripts = assets.scripts(exports.interactive)
    page = _environment().get_template("page.html")
    html = page.render(
        title=study.study.title,
        grids=grids,
        chapters=chapters,
        methods=methods,
        software_methods=software,
        references=bibliography.cited,
        checklists={name: (items, REFERENCES[key]) for name, (items, key) in CHECKLISTS.items()},
        settings=shown_settings(study),
        settings_hash=provenance["settings_hash"],
        software=provenance["software"],
        inputs=[(PurePath(path).name, digest) for path, digest in provenance["inputs"].items()],
        shows_samples=study.study.show_samples,
        scripts=scripts,
        policy=assets.security_policy(scripts),
        workbook=WORKBOOK,
        methods_file=METHODS,
    )
    paragraphs = [text for name, texts in methods.items() for text in (name, *texts)]
    works = [f"[{number}] {work}" for number, work in enumerate(bibliography.cited, 1)]
    text = "\n\n".join([study.study.title, *paragraphs, software, "\n".join(works)]) + "\n"
    about = study.study.title, provenance["settings_hash"], study.study.show_samples
    return exports.files | {
        WORKBOOK: workbook(results, exports.tables, *about),
        METHODS: text.encode(),
        PAGE: html.encode(),
    }


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("survcore.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "count": formats.count,
        "counted": formats.counted,
        "kind": lambda item: type(item).__name__,
    }
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment
