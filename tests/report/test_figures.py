"""Every kind's figures and words under long labels, measured by Matplotlib's own renderer."""

import io
import pkgutil
import re
import zipfile
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import RendererAgg
from PIL import Image

import survcore as sc
from survcore.analyses import KINDS, grid
from survcore.analyses.at_risk import numbers_at_risk
from survcore.analyses.grid_cells import GridCells
from survcore.errors import InputError
from survcore.estimators.incidence import curves_by_group
from survcore.report import drawing
from survcore.report.atlas.heat_map import heat_maps
from survcore.report.chapter import Chapter
from survcore.report.cohort import curves
from survcore.report.grid import AssociationGrid
from survcore.report.lettering import distinct_labels, wrapped
from survcore.report.manuscript import manuscript, manuscript_tables
from survcore.report.nouns import Nouns
from survcore.report.replication import discovery_against_replication
from survcore.report.risk.plots import tuning
from survcore.report.scan import gene_sets, overview_plots
from survcore.report.section import Fold, Gallery, Note, PageTable, Results
from survcore.report.step_curves import on_axis
from survcore.report.vocabulary import Vocabulary
from survcore.results.tables import write_table
from survcore.study.endpoints import Endpoint
from survcore.study.load import parse_study
from survcore.study.paper import Paper
from tests.analyses.crossing import NAME, Crossed, example_data, held_whole
from tests.pdfs import real_pdfs


def long(ending):
    """Labels that differ only at their end."""
    return f"Whole-GENOME measurement of the WORLD Health Organization panel, at diagnosis {ending}"


GROUPS = list("ABCDEFG")
MUTATIONS = [f"ENSG00000141510_WIDE_MMMMMMMMMM_TRANSCRIPT_{number}_OF_THE_SAME_GENE_MMMM" for number in range(3)]
LABELS = {
    "sample": "individual",
    "causes": {"relapse": long("one"), "death": long("two")},
    "variables": {
        "age": {"label": long("three"), "unit": "years"},
        "size": long("four"),
        "arm": {"label": long("five"), "levels": {"control": long("off"), "treated": long("on")}},
        "subtype": {"label": long("six"), "levels": {group: long(group) for group in GROUPS}},
        "labs:g1": long("seven"),
    },
    "assays": {"rna": {"label": "sequencing", "feature": "gene", "levels": {0: "wild type", 1: "mutated"}}},
}
NAMES = re.compile(r"\b(relapse|death|age|arm|subtype|control|rna|g1|samples)\b")
SHARED = {"group_by": "subtype"}
ANALYSES = {
    "model": SHARED
    | {
        "kind": "model",
        "terms": ["age", "arm", "size", f"rna:{MUTATIONS[0]}"],
        "splines": ["size"],
        "interactions": [["age", "arm"]],
        "windows": [12],
        "describe": ["age", "arm", "gaps"],
    },
    "scan": SHARED | {"kind": "scan", "assay": "rna", "adjust": ["age"], "sensitivity": {"top": 3}},
    "risk": {"kind": "risk", "terms": ["age", "size"], "folds": 2, "models": "cause_specific", "risk_groups": [0.5]}
    | {"validate_by": "arm"},
    "joint": {"kind": "joint", "markers": "labs", "features": ["g1"], "landmarks": [10], "baseline": "weibull"}
    | {"trajectory": {"random": "intercept"}},
    "multistate": SHARED
    | {"kind": "multistate", "cause": None, "terms": ["gaps", "arm"], "missing_covariates": "single"}
    | {"transitions": {"start": ["relapse", "death"], "relapse": ["death"]}},
}
COURSE = {"time": "last", "first_of": {"relapse": {"time": "relapsed"}, "death": {"time": "died"}}, "horizons": [24]}
PAPER = Paper(column_mm=80, page_mm=160, p_values=True)  # the narrowest


@pytest.fixture(scope="module")
def data():
    data, random = example_data(280), np.random.default_rng(0)
    samples = data["samples"]
    samples["subtype"] = np.resize(GROUPS, len(samples))
    samples["gaps"] = samples["age"].mask(np.arange(len(samples)) < 21)
    samples["relapsed"] = samples["time"].where(samples["status2"] == "relapse")
    samples["last"] = samples["time"] + samples["relapsed"].notna() * random.integers(1, 20, len(samples))
    samples["died"] = samples["last"].where(samples["status2"] != "censored")
    carried = data["rna"][["g1"]].to_numpy() + random.normal(0, 0.4, (len(samples), 3)) > [0, 0.3, 0.6]
    data["rna"] = pd.DataFrame(carried.astype(int), samples.index, MUTATIONS)
    return data


@pytest.fixture(scope="module")
def results(tmp_path_factory, data):
    """A function from a kind to its finished results."""
    done = {}

    def of(kind):
        if kind not in done:
            sections = {"labels": LABELS, "paper": PAPER.model_dump()}
            sections |= {"endpoints": {"first": COURSE}} if kind == "multistate" else {}
            run = Crossed(tmp_path_factory.mktemp(kind), data, ANALYSES[kind], {"unit": "months"}, **sections)
            steps = [step for step in run.steps if not step.parts and step.runs_in(run.study.analyses[NAME])]
            tables = {name: run[name] for step in steps for name in step.tables if "." not in name}
            for name, table in (run.cohort | tables).items():
                write_table(table, run.folder / NAME / f"{name}.parquet", "stamp")
            source = Results(run.study, NAME, run.folder / NAME)
            with drawing.for_paper(PAPER, Nouns(source.words).text):
                chapter = Chapter(source, pkgutil.resolve_name(KINDS[kind].section)(source))
                blocks = list(flattened(block for part in chapter.parts.values() for block in part.blocks))
            done[kind] = chapter, blocks, tables
        return done[kind]

    return of


def flattened(blocks):
    for block in blocks:
        yield from flattened(block.blocks) if isinstance(block, Fold) else [block]


def panels_in(blocks):
    return [panel for block in flattened(blocks) if isinstance(block, Gallery) for panel in block.panels]


def drawn_texts(panel):
    """Each text that a PNG would show, with its box in inches."""
    found, figure = {}, panel.figure
    renderer = RendererAgg(1, 1, figure.dpi)
    assert panel.box.width == panel.width  # which draws its heading
    with drawing._style():
        texts = list(figure.texts)
        for axes in figure.axes:
            texts += [*axes.texts, axes.title]
            for axis in (axes.xaxis, axes.yaxis):
                if axis.get_visible():
                    low, high = sorted(axis.get_view_interval())
                    ticks = [tick for tick in axis._update_ticks() if low <= tick.get_loc() <= high]
                    texts += [label for tick in ticks for label in (tick.label1, tick.label2)] + [axis.label]
        for text in texts:
            if text.get_visible() and text.get_text():
                found[text] = text.get_window_extent(renderer).transformed(figure.dpi_scale_trans.inverted())
    return found


def faults(panel):
    boxes = drawn_texts(panel)
    assert len(boxes) > 3
    for text, box in boxes.items():
        if box.x0 < 0 or box.y0 < 0 or box.x1 > panel.box.x1 or box.y1 > panel.box.y1:
            yield f"{panel.title}: {text.get_text()!r} is clipped"
    for (one, box), (other, other_box) in combinations(boxes.items(), 2):
        if box.padded(-0.002).overlaps(other_box.padded(-0.002)):
            yield f"{panel.title}: {one.get_text()!r} overlaps {other.get_text()!r}"
    cut = [text.get_text() for text in boxes if "…" in text.get_text()]
    cut = [text for text in cut if not re.match(r"[\d,]+: ", text)]  # one feature may be several rows' strongest
    if len(set(cut)) < len(cut):
        yield f"{panel.title}: two labels are cut to the same"
    if panel.width not in (pytest.approx(80 / 25.4), pytest.approx(160 / 25.4)):
        yield f"{panel.title}: it is {panel.width} inches wide"


def words_of(panel):
    return " ".join(" ".join(text.get_text() for text in drawn_texts(panel)).split())


@pytest.mark.parametrize("kind", ANALYSES)
def test_no_text_of_a_kinds_figures_is_clipped_or_overlaps(results, kind):
    panels = panels_in(results(kind)[1])
    assert len(panels) > 8
    assert [fault for panel in panels for fault in faults(panel)] == []


def test_nor_of_thirty_analyses(results, tmp_path):
    chapter, _, tables = results("scan")
    settings = chapter.results.study.model_dump(mode="json", exclude_defaults=True)
    choices = {f"{'MWMW_long_name_' * 2}{number}{'_of_a_subgroup' * 2}": f"age > {number}" for number in range(30)}
    settings["analyses"][NAME]["grid"] = {"include": choices}
    study = parse_study(settings, tmp_path)
    cells = GridCells(study, study.grids[NAME], ("associations",), None, lambda _, table: iter([tables[table]]))
    for name, table in held_whole(grid.run(cells)).items():
        write_table(table, tmp_path / NAME / f"{name}.parquet", "stamp")
    for cell in study.grids[NAME]:
        (tmp_path / cell).symlink_to(chapter.results.folder)

    endpoints = pd.DataFrame({"endpoint": list(choices), "label": list(map(long, range(30))), "category": "all"})
    features = [f"{MUTATIONS[0][:30]}{number}{MUTATIONS[0][30:]}" for number in range(30)]
    endpoints = endpoints.assign(significant_grid=1200, top_feature=features, top_hr=1.5)
    hits = pd.DataFrame({"endpoint": list(choices)[:25], "feature": features[:25], "beta": 0.3})
    with drawing.for_paper(PAPER):
        blocks = [*AssociationGrid(study, NAME, tmp_path).blocks, *heat_maps(endpoints, features[:25], hits, "Ratio")]
    panels = panels_in(blocks)
    assert len(study.analyses) == 30 and len(panels) > 1
    assert [fault for panel in panels for fault in faults(panel)] == []


def test_nor_of_the_figures_that_need_further_settings():
    random, names = np.random.default_rng(0), [f"{MUTATIONS[0][:30]}{n}{MUTATIONS[0][30:]}" for n in range(200)]
    beta = random.normal(size=200)
    fits = pd.DataFrame({"feature": names, "beta": beta, "neg_log10_p": 40 * beta**2, "q": 0.01, "replicated": True})
    fits = fits.assign(chromosome=[f"chrUn_scaffold_{n % 40}" for n in range(200)], position=np.arange(200))
    fits = fits.assign(discovery_beta=beta, replication_beta=beta / 2)
    sets = pd.DataFrame({"set": list(map(long, range(10))), "direction": "up", "mean_z": 1.0, "q": 1e-120})
    path = pd.DataFrame({"series": np.repeat([long(1), long(2)], 3), "features": [0, 500, 10_000] * 2})
    band = pd.DataFrame({"expected": [3, 2, 1], "observed": [250.0, 2, 1], "band_low": 0.0, "band_high": 4.0})
    pen, times, groups = drawing.PENS[0], np.arange(0, 10_001, 500), list(map(long, range(7)))
    crowded = pd.DataFrame({"group": np.repeat(groups, len(times)), "time": np.tile(times, 7), "at_risk": 1_234_567})
    crowded = crowded.assign(cause="c", cif=1e-5, ci_low=0.0, ci_high=2e-5)
    pens = dict(zip(groups, drawing.PENS, strict=False))
    with drawing.for_paper(PAPER):
        panels = [
            overview_plots.volcano(long(1), "ratio of cause-specific hazard ratios", fits, pen),
            overview_plots.manhattan(long(1), fits, pen),
            overview_plots.qq(long(1), 12.3, band, pen),
            discovery_against_replication(long(1), fits),
            gene_sets._strips(long(1), sets, sets.assign(z=2.0, others_mean_z=0.0)),
            tuning(path.assign(loglik_gain=-123456.7 * np.arange(6), chosen=True)),
            curves(long(1), "c", crowded, pens, times, Endpoint(origin=long(1)), "", crowded, remark=long(1)),
        ]
    assert [fault for panel in panels for fault in faults(panel)] == []


def test_the_measure_itself_finds_faults():
    with drawing.for_paper(PAPER):
        panel = drawing.Panel("title", "", data=pd.DataFrame(), source="")
        with panel.draw("x", "y") as axes:
            for x, text in ((0.5, "a…b"), (0.52, "a…b"), (1, "past the edge")):
                axes.text(x, 0.5, text, transform=axes.transAxes)
    assert [fault.split()[-1] for fault in faults(panel)] == ["clipped", "'a…b'", "same"]


@pytest.mark.parametrize("kind", ANALYSES)
def test_labels_replace_every_name(results, kind):
    chapter, blocks, _ = results(kind)
    section = chapter.section
    texts = [section.question, section.estimand, *section.findings, *section.design, *chapter.methods]
    texts += [part.title for part in chapter.parts.values()] + [words_of(panel) for panel in panels_in(blocks)]
    for block in blocks:
        if isinstance(block, PageTable):
            texts += [block.caption, block.note, *(str(cell) for row in (block.header, *block.rows) for cell in row)]
        texts += [block] if isinstance(block, str) else [block.text] if isinstance(block, Note) else []
    nouns = Nouns(chapter.results.words)
    assert {text for text in map(nouns.text, texts) if NAMES.search(re.sub("`.*?`", "", text))} == set()


def test_a_curve_stands_alone(results):
    _, blocks, tables = results("model")
    panel = next(panel for panel in panels_in(blocks) if panel.source == "incidence")
    words = words_of(panel)
    for group, rows in tables["at_risk"].query("group != 'all'").groupby("group"):
        assert f"{long(group)} {' '.join(map(str, rows['at_risk']))}" in words
    p = tables["tests"].query("test == 'gray' and cause == 'relapse'")["p"].item()
    assert f"Incidence of {long('one')} by {long('six')}" in words and f"Gray's test: p = {p:#.2g}" in words
    assert panel.figure.axes[0].get_xlim() == (0, tables["at_risk"]["time"].max())


@real_pdfs()
def test_its_files_have_the_papers_width_and_real_text(results):
    panel = next(panel for panel in panels_in(results("model")[1]) if panel.source == "kaplan_meier")
    image = Image.open(io.BytesIO(panel.png))
    assert image.info["dpi"] == pytest.approx((300, 300), abs=0.01) and image.width == int(80 / 25.4 * 300)
    assert image.getpixel((0, 0)) == (255, 255, 255, 255)
    assert float(re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", panel.pdf)[1]) == pytest.approx(80 / 25.4 * 72)
    assert b"/BaseFont /Helvetica" in panel.pdf and b"/FontFile" not in panel.pdf
    greek = drawing.Panel("TGF-β", "", data=pd.DataFrame(), source="")
    with greek.draw("x", "y"):
        pass
    assert b"/FontFile2" in greek.pdf and b"/ToUnicode" in greek.pdf and b"/Type3" not in greek.pdf


def test_a_spline_is_among_the_estimates(results):
    parts = {part.topic: panels_in(part.blocks) for part in results("model")[0].parts.values()}
    drawn = {topic: [p.data["variable"].iloc[0] for p in own if p.source == "shapes"] for topic, own in parts.items()}
    assert drawn["estimates"] == [long("four")] and drawn["assumptions"] == [long("three")]


def test_hits_and_oncoprint_count_the_carriers(results, data):
    _, blocks, tables = results("scan")
    panels = {panel.source: panel for panel in panels_in(blocks)}
    patterns = tables["carrier_patterns"].assign(value=lambda rows: (rows["state"] == "carrier") * 1)
    wide = patterns.pivot(index=["pattern", "n"], columns="feature", values="value")[MUTATIONS]
    assert {tuple(row): n for (_, n), row in wide.iterrows()} == data["rna"].value_counts().to_dict()
    relapsed = data["samples"]["status2"] == "relapse"
    for _, carried in data["rna"].items():
        assert f"{carried.sum()} ({carried[relapsed].sum()})" in words_of(panels["leading"])
        assert f"{carried.sum()} ({carried.mean():.1%})" in words_of(panels["carrier_patterns"])
    assert "mutated against wild type" in words_of(panels["leading"])


def test_the_word_file_has_table_one_as_the_page_has_it(results, data):
    docx = pytest.importorskip("docx")
    chapter, blocks, _ = results("model")
    tables = manuscript_tables(chapter.parts.values())
    content = manuscript("A\x00study", {"main": tables}, {"main": chapter.methods}, ["A work"])
    document = docx.Document(io.BytesIO(content))
    written = [[cell.text for cell in row.cells] for row in document.tables[0].rows]
    shown = next(block for block in blocks if isinstance(block, PageTable) and "table_one" in block.sources)
    assert [row[1:] for row in written[1:]] == [list(row[1:]) for row in shown.rows]
    assert written[1][0] == f"{long('three')} (years)" and written[0][-1] == "SMD"
    assert ["", "missing", "21", *"3" * 7, ""] in written and written[0][2] == "All\nn = 280"
    assert "Multivariable (95% CI)" in [cell.text for cell in document.tables[1].rows[0].cells]
    assert chapter.methods[0] in [paragraph.text for paragraph in document.paragraphs]
    assert {entry.date_time[0] for entry in zipfile.ZipFile(io.BytesIO(content)).infolist()} == {1980}


def study_with(causes, /, **labels):
    endpoint = {"time": "t", "status": "s", "causes": {cause: [cause] for cause in causes}}
    analysis = {"kind": "model", "endpoint": "e", "cause": causes[0], "terms": ["age", "time_point", "event"]}
    settings = {"samples": {"path": "a.csv", "id": "id"}, "endpoints": {"e": endpoint}, "analyses": {"a": analysis}}
    return parse_study(settings | {"labels": labels}, Path())


@pytest.mark.parametrize(
    ("causes", "name"),
    [
        (["death"], "overall survival"),
        (["cancer_death", "other_death"], "overall survival"),
        (["cancer_death"], "freedom from cancer_death"),
        (["relapse"], "freedom from relapse"),
        (["relapse", "death"], "event-free survival"),
    ],
)
def test_survival_is_called_event_free_only_when_it_is(causes, name):
    assert Vocabulary(study_with(causes), "a").survival == name
    assert Vocabulary(study_with(causes, endpoints={"e": "PFS"}), "a").survival == "PFS"


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"causes": {"deth": "Death"}}, "labels.causes: 'deth' is not defined. Did you mean 'death'"),
        ({"causes": {"relapse": "death"}}, "'relapse', 'death' would all read 'death'"),
        ({"variables": {"Age": "event"}}, "labels.variables: 'age', 'event' would all read"),
        ({"variables": {"age": {"levels": {0: "x", 1: "x"}}}}, "labels.variables.age.levels"),
    ],
)
def test_labels_that_would_confuse_are_refused(labels, message):
    with pytest.raises(InputError, match=message):
        study_with(["relapse", "death"], **labels)


def test_a_label_that_holds_an_id_is_refused(tmp_path, data):
    labels = {"variables": {"arm": {"levels": {"control": "as for s0007"}}}}
    with pytest.raises(InputError, match=r"labels.variables.arm.levels: 'as for s0007' holds a sample's ID"):
        Crossed(tmp_path, data, {"kind": "model", "terms": ["arm"]}, labels=labels).check()


@pytest.mark.parametrize(
    ("settings", "times"),
    [
        ({}, [0, 2, 4, 6, 8, 10]),  # a tenth are at risk until 9.1
        ({"horizons": [25]}, [0, 5, 10, 15, 20, 25]),
        ({"time_axis": [6, 0, 3]}, [0, 3, 6]),
    ],
)
def test_the_time_axis_ends_with_good_follow_up_unless_it_is_set(settings, times):
    exits = np.r_[np.arange(1, 96) / 10, 20, 30, 40, 50, 60]
    followed = curves_by_group(sc.Outcome(exits, np.resize(["death", "censored"], 100)), None, None, None)
    table = numbers_at_risk(followed, Endpoint(**settings))
    assert table["time"].tolist() == times
    assert table["at_risk"].tolist() == [(exits >= time).sum() for time in times]


def test_a_curve_is_carried_level_only_where_it_is_known_to_be():
    rows = [("a", "relapse", 1, 0.1), ("a", "relapse", 9, 0.5), ("a", "death", 2, 0.2)]
    table = pd.DataFrame(rows, columns=["group", "cause", "time", "cif"])
    drawn = on_axis(table, [0, 5]).groupby("cause")[["time", "cif"]].last()
    assert drawn.to_numpy().tolist() == [[2, 0.2], [5, 0.1]]
    with drawing.for_paper(PAPER, every_step=False):
        assert on_axis(table, [0, 5])["time"].tolist() == [1, 2]


def test_thirds_state_their_cut_points(tmp_path):
    data = example_data(90)
    run = Crossed(tmp_path, data, {"kind": "scan", "assay": "rna", "features": "g1", "models": "cause_specific"})
    values = data["rna"]["g1"]
    for row in run["feature_at_risk"].fillna({"above": -np.inf, "up_to": np.inf}).itertuples():
        own = data["samples"]["time"][(values > row.above) & (values <= row.up_to)]
        assert len(own) == 30 and row.at_risk == (own >= row.time).sum()
    assert run["feature_at_risk"]["group"].nunique() == 3


def test_only_names_are_replaced_in_a_message():
    variables = {"age": "Age", "event": "Prior event", "time_point": "Visit"}
    words = Vocabulary(study_with(["death"], sample=["woman", "women"], variables=variables), "a")
    message = "With no event, 'event' or time_point, for age alone. Set `strata: time_point`."
    assert words.sentence(message) == "With no event, 'Prior event' or Visit, for Age alone. Set `strata: time_point`."
    html = '<a href="samples.tsv">Samples</a> <code>samples</code> a sample, 2 sample(s), the sample size, samples.tsv'
    expected = '<a href="samples.tsv">Women</a> <code>samples</code> a woman, 2 women, the sample size, samples.tsv'
    assert Nouns(words).html(html) == expected


def test_cutting_and_wrapping_keep_labels_apart():
    names = [f"{'a' * 30}{middle}{'b' * 30}" for middle in "xyx"]
    first, second, again = distinct_labels(names, 20)
    assert first != second and first == again and len(first) == 20
    assert wrapped("a ratio where stat5a=-0.69", 1).split("\n") == ["a ratio where", "stat5a=-0.69"]
