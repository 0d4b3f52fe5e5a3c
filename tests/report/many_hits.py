"""A grid of 30 analyses whose tests are written down, in which one analysis has by far the strongest hits."""

import numpy as np
import pandas as pd

from survcore.report.exports import Exports
from survcore.report.fragment import Fragment, templates
from survcore.report.grid_hits import GridHits
from survcore.report.render import render_report
from survcore.results.tables import write_table
from survcore.study.load import parse_study

FEATURES = ["bard1", "ARID1A", "AR", *(f"gene{number}" for number in range(120))]
FITS = [("cause_specific", "relapse"), ("cause_specific", "death"), ("fine_gray", "relapse")]
GROUPS = [f"patients_with_a_long_description_{number:02}_that_differs_only_in_its_middle_part" for number in range(30)]


def many_hits(folder):
    """The first analysis finds every feature. Analysis k finds gene k; the last also has a mirrored ratio for AR."""
    causes = {"relapse": ["relapse"], "death": ["death"]}
    grid = {"include": {group: f"age > {number}" for number, group in enumerate(GROUPS)}}
    mapping = {
        "samples": {"path": "samples.csv", "id": "sample"},
        "endpoints": {"first": {"time": "time", "status": "status", "censored": ["censored"], "causes": causes}},
        "assays": {"rna": {"path": "rna.csv"}},
        "analyses": {"wide": {"kind": "scan", "assay": "rna", "endpoint": "first", "cause": "relapse", "grid": grid}},
    }
    study = parse_study(mapping, folder)
    names = list(study.grids["wide"])
    tests = {(name, feature, *fit): (0.1, 0.5) for name in names for feature in FEATURES for fit in FITS}
    for place, feature in enumerate(FEATURES):
        tests[names[0], feature, *FITS[0]] = 0.7, 10.0 ** (place - 200)
    for number, name in enumerate(names[1:], 1):
        tests[name, f"gene{number}", *FITS[0]] = -0.4, 0.01
        tests[name, "gene100", *FITS[0]] = 0.4, 0.045  # and so a q of 0.09
    tests[names[-1], "AR", *FITS[1]] = 0.9, 1e-9
    tests[names[-1], "AR", *FITS[2]] = -0.5, 1e-4
    rows = pd.DataFrame(
        [(*key, *value) for key, value in tests.items()], columns=["analysis", "feature", "model", "cause", "beta", "p"]
    )
    ratios = {name: np.exp(rows.beta + shift) for name, shift in (("hr", 0), ("ci_low", -0.2), ("ci_high", 0.2))}
    rows = rows.assign(**ratios, n=500, events=100, q_grid=(2 * rows.p).where(rows.cause == "relapse"))
    write_table(rows, folder / "wide/associations.parquet", "stamp")
    return GridHits(study, "wide", folder, dict(zip(names, GROUPS, strict=True)))


def page_of(hits):
    """With only the searchable part."""
    blocks = hits.blocks()[:1]
    Exports().gather("wide", blocks)
    body = f'<section class="chapter">{templates().get_template("parts.html").module.blocks(blocks, "wide")}</section>'
    provenance = {"settings_hash": "stamp", "software": {}, "inputs": {}}
    files = render_report(hits.study, hits.results, [Fragment("wide", "", "", body, "", [], [], True)], provenance)
    (hits.results / "report.html").write_bytes(files["report.html"])
    return hits.results / "report.html"
