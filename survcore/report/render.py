"""Joins the drawn analyses into the page, and builds the files that go with it."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from survcore.analyses import tables_of
from survcore.report import MANUSCRIPT, METHODS, PAGE, WORKBOOK, assets
from survcore.report.formats import listed, paragraph
from survcore.report.fragment import Fragment, templates
from survcore.report.glossary import glossary
from survcore.report.manuscript import manuscript
from survcore.report.references import Bibliography
from survcore.report.settings import shown_settings
from survcore.report.workbook import workbook
from survcore.results.files import DISCLOSED
from survcore.results.tables import cleared_in
from survcore.study.schema import Study
from survcore.study.sharing import file_role, is_list_of_ids, source_roles


def render_report(
    study: Study, results: Path, fragments: Sequence[Fragment], provenance: dict[str, Any]
) -> dict[str, bytes]:
    """The page, the workbook, the methods and any Word file, by their path in the results folder."""
    order = {name: place for place, name in enumerate([*study.grids, *study.analyses])}
    fragments = sorted(fragments, key=lambda fragment: order[fragment.name])
    bibliography = Bibliography()
    methods = {fragment.name: list(map(bibliography.resolve, fragment.methods)) for fragment in fragments}
    software = bibliography.resolve(_software_methods(provenance["software"], study.study.seed))
    rounding = study.study.disclosure.statement if study.study.disclosure else ""
    software = paragraph(software, rounding)
    scripts = assets.scripts(any(fragment.interactive for fragment in fragments))
    page = templates().get_template("page.html")
    html = page.render(
        title=study.study.title,
        fragments=fragments,
        glossary=glossary(term for fragment in fragments for term in fragment.terms),
        methods=methods,
        software_methods=software,
        references=bibliography.cited,
        settings=shown_settings(study, cleared_in(results, study.analyses)),
        settings_hash=provenance["settings_hash"],
        software=provenance["software"],
        inputs=sorted(_named_inputs(study, provenance["inputs"])),
        shows_samples=study.study.show_samples,
        rounding=rounding,
        scripts=scripts,
        policy=assets.security_policy(scripts),
        workbook=WORKBOOK,
        manuscript=MANUSCRIPT if study.paper.word else "",
        methods_file=METHODS,
    )
    paragraphs = [text for name, texts in methods.items() for text in (name, *texts)]
    works = [f"[{number}] {work}" for number, work in enumerate(bibliography.cited, 1)]
    text = "\n\n".join([study.study.title, *paragraphs, software, "\n".join(works)]) + "\n"
    tables = dict(_sheet_source(study, results, table) for fragment in fragments for table in fragment.tables)
    heading = ". ".join(filter(None, [study.study.title, rounding]))
    book = workbook(tables, heading, provenance["settings_hash"])
    files = {WORKBOOK: book, METHODS: text.encode(), PAGE: html.encode()}
    if study.paper.word:
        shown = {fragment.name: fragment.manuscript for fragment in fragments}
        files[MANUSCRIPT] = manuscript(study.study.title, shown, methods | {"Software": [software]}, bibliography.cited)
    return files


def _sheet_source(study: Study, results: Path, table: str) -> tuple[str, Path | str]:
    """A table's place in the results, and the file that the workbook takes it from, or why it takes none."""
    folder, _, name = table.partition("/")
    if not study.study.show_samples and not tables_of(study, folder)[name].shared:
        return table, "it may describe single samples"
    if study.study.disclosure:
        table = f"{folder}/{DISCLOSED}/{name}"  # written when the analysis was drawn
        if not (results / f"{table}.parquet").exists():
            return table, "it is empty, or withheld for disclosure"
    return table, results / f"{table}.parquet"


def _named_inputs(study: Study, inputs: Mapping[Path, str]) -> Iterator[tuple[str, str]]:
    roles = source_roles(study, list(map(Path, inputs)))
    for file, sha256 in inputs.items():
        role = roles.get(Path(file)) or file_role(Path(file), roles)
        if study.study.show_samples:
            yield f"{role}: {Path(file).name}", sha256
        else:
            yield role, "withheld" if is_list_of_ids(role) else sha256


def _software_methods(software: Mapping[str, str], seed: int) -> str:
    def named(label: str) -> str:
        return f"{label} {software.get(label.lower(), '')}".strip()

    libraries = listed(map(named, ("Python", "NumPy", "SciPy", "pandas")))
    return (
        f"The analyses ran in {named('survcore')}, with {libraries}, under {named('Snakemake')} [@molder2021]. "
        f"The random seed was {seed}. All tests were two-sided."
    )
