"""The whole report in one call, where the pipeline has a job for each analysis."""

from survcore.report.draw import draw
from survcore.report.outline import subjects
from survcore.report.render import render_report
from survcore.results.files import DISCLOSED, write_bytes


def report_files(study, results, provenance):
    drawn = [draw(study, name, results) for name in subjects(study)]
    figures = {path: content for _, files in drawn for path, content in files.items()}
    for path, content in figures.items():
        if f"/{DISCLOSED}/" in path:  # the workbook reads these
            write_bytes(content, results / path)
    files = render_report(study, results, [fragment for fragments, _ in drawn for fragment in fragments], provenance)
    return files | figures
