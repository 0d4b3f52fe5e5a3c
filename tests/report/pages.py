"""The whole report in one call, where the pipeline has a job for each analysis."""

from survcore.report.draw import draw
from survcore.report.outline import subjects
from survcore.report.render import render_report


def report_files(study, results, provenance):
    drawn = [draw(study, name, results) for name in subjects(study)]
    files = render_report(study, results, [fragment for fragments, _ in drawn for fragment in fragments], provenance)
    return files | {path: content for _, figures in drawn for path, content in figures.items()}
