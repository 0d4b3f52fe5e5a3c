import io
import re
import shutil
import zipfile
from typing import get_args
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pandas as pd
import pytest

from survcore.pipeline import PACKAGE
from survcore.report import explorer, fit_rows, outline, workbook
from survcore.report.checklists import CHECKLISTS
from survcore.report.drawing import PENS
from survcore.report.forest import forest
from survcore.report.references import REFERENCES, Bibliography
from survcore.report.scan.overview_plots import manhattan
from survcore.report.section import Results, Topic
from survcore.results.tables import write_table


def sheets(file):
    book = openpyxl.load_workbook(file)
    return {sheet.title.split()[-1]: list(sheet.iter_rows()) for sheet in book}


def test_every_figure_has_its_three_files_and_links(hostile):
    html = (hostile.folder / "report.html").read_text(encoding="utf-8")
    drawings = sorted((hostile.folder / "scan/figures").glob("*.svg"))
    assert len(drawings) == html.count("<figure") > 20
    for drawing in drawings:
        assert re.fullmatch(r"[a-z0-9-]+", drawing.stem)
        assert not [node for node in ElementTree.parse(drawing).iter() if node.tag.endswith("script")]
        pdf = drawing.with_suffix(".pdf").read_bytes()
        assert pdf.startswith(b"%PDF") and b"/Type3" not in pdf
        assert len(pd.read_csv(drawing.with_suffix(".tsv"), sep="\t"))
        assert all(f'href="scan/figures/{drawing.stem}.{ending}"' in html for ending in ("svg", "pdf", "tsv"))
    volcano = hostile.folder / "scan/figures/volcano-fine-gray-relapse"
    assert "q &lt; 0.05" in volcano.with_suffix(".svg").read_text(encoding="utf-8")  # its key
    plotted, table = pd.read_csv(volcano.with_suffix(".tsv"), sep="\t"), hostile.associations
    np.testing.assert_allclose(sorted(plotted.beta), sorted(table[table.model == "fine_gray"].beta))
    assert not plotted.feature.str.startswith("=").any()


def test_the_workbook_holds_the_numbers_and_only_text_for_names(hostile):
    book = sheets(hostile.folder / "results.xlsx")
    header, *rows = book["associations"]
    column = {cell.value: [row[place] for row in rows] for place, cell in enumerate(header)}
    assert [cell.value for cell in column["feature"]] == hostile.associations.feature.tolist()
    np.testing.assert_allclose([cell.value for cell in column["hr"]], hostile.associations.hr, rtol=1e-14)
    every = [cell for sheet in book.values() for row in sheet for cell in row]
    assert all(cell.data_type in "sn" and not cell.hyperlink for cell in every)


def test_no_file_of_the_report_names_a_sample_or_a_folder(hostile):
    with zipfile.ZipFile(hostile.folder / "results.xlsx") as book:
        contents = [book.read(name) for name in book.namelist()]
    files = [hostile.folder / "report.html", hostile.folder / "methods.txt", *hostile.folder.glob("scan/figures/*")]
    contents += [file.read_bytes() for file in files]
    assert "P00007" in hostile.exclusions.id.tolist()
    assert not any(
        re.search(rb"P\d{5}", content) or hostile.folder.parent.name.encode() in content for content in contents
    )


def test_samples_are_shown_when_asked_for(analyse, tmp_path):
    asked = {"show_samples": True}
    html = analyse(about=asked, features=["fading"], models=["fine_gray"], include="sample != 'P00007'").page()
    assert "P00007" in html and "This report and its workbook name samples" in html
    assert "P00007" in [cell.value for row in sheets(tmp_path / "results/results.xlsx")["exclusions"] for cell in row]


def test_a_long_table_keeps_its_smallest_p_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "MOST_ROWS", 2)
    table = pd.DataFrame({"feature": ["a", "<r><t>b</t></r>", "c", "d"], "p": [0.5, 0.1, np.nan, 0.2], "hr": np.inf})
    write_table(table, tmp_path / f"{'long' * 10}/associations.parquet", "stamp")
    name = f"{'long' * 10}/associations"
    tables = {name: tmp_path / f"{name}.parquet", "a/predictions": "it is private"}
    book = sheets(io.BytesIO(workbook.workbook(tables, "title", "stamp")))
    assert [row[0].value.strip() for row in book.pop("associations")] == ["feature", "<r><t>b</t></r>", "d"]
    assert "the 2 with the smallest p, of 4" in book.pop("Contents")[1][2].value
    assert not book


def test_a_crowded_explorer_keeps_every_fit_of_the_strongest_features(hostile, monkeypatch, tmp_path):
    monkeypatch.setattr(outline, "MOST_ROWS", 6)
    monkeypatch.setattr(outline, "FEWEST_ROWS", 6)
    results = Results(hostile.study, "scan", shutil.copytree(hostile.folder / "scan", tmp_path / "scan"))
    assert len(explorer.explorer(results).content["features"]) == 4  # the leading ones always stay
    results.path("leading").unlink()
    found = explorer.explorer(results)
    assert found.content["features"] == hostile.associations.groupby("feature").p.min().nsmallest(2).index.tolist()
    assert len(found.content["columns"]["hr"]) == 6
    assert "the 2 features with the smallest p, of 4" in found.note


def test_shortened_numbers_round_and_compare_as_the_whole_ones_do():
    values = np.r_[np.random.default_rng(1).uniform(0, 2, 20000), 1.294996, 0.0499999, 0.00999999]
    short = np.array(fit_rows._rounded(pd.Series(values), np.full(len(values), 4)))
    for shape in (".2f", ".2g"):
        assert [format(value, shape) for value in short] == [format(value, shape) for value in values]
    assert all(((short < limit) == (values < limit)).all() for limit in (0.05, 0.01))


def test_methods_cite_just_what_ran(hostile, analyse, tmp_path):
    plain = (hostile.folder / "methods.txt").read_text(encoding="utf-8")
    settings = {"ties": "breslow", "cluster": "family", "models": ["cause_specific"], "features": ["fading"]}
    analyse(endpoint={"entry": "entry"}, **settings).page()
    other = (tmp_path / "results/methods.txt").read_text(encoding="utf-8")
    for phrase in ("Efron", "Fine JP", "likelihood-ratio test", "499 samples that pass a filter"):
        assert phrase in plain and phrase not in other
    for phrase in ("left truncation", "clustered by family", "saddlepoint", "Lin DY"):
        assert phrase in other and phrase not in plain
    for text in (plain, other):
        prose, _, works = text.partition("\n\n[1] ")
        assert "[@" not in text
        assert {int(number) for number in re.findall(r"\[(\d+)\]", prose)} == set(range(1, works.count("\n") + 1))


def test_every_citation_in_the_source_is_listed():
    sources = "".join(file.read_text(encoding="utf-8") for file in PACKAGE.rglob("*.py"))
    cited = set(re.findall(r"\[@(\w+\d{4}\w?)\]", sources)) | {key for _, key in CHECKLISTS.values()}
    assert cited == set(REFERENCES)
    assert Bibliography().resolve("[@cox1972] [@gene] [@fine1999] [@cox1972]") == "[1] [@gene] [2] [1]"


@pytest.mark.parametrize(("name", "length"), [("REMARK", 20), ("TRIPOD+AI", 27)])
def test_checklists_are_whole_and_point_to_real_topics(name, length):
    items = CHECKLISTS[name][0]
    assert [item.number for item in items] == [str(number + 1) for number in range(length)]
    topics = {topic for item in items for topic in item.topics.split()}
    assert topics <= {*get_args(Topic), "question", "methods", "provenance"}


def test_a_manhattan_plot_follows_the_genome():
    rows = pd.DataFrame({"chromosome": ["chrX", "chr10", "chr2", "chr2"], "position": [5, 1, 900, 3]})
    rows = rows.assign(feature=list("dcba"), beta=0.1, neg_log10_p=[1.0, 2, 3, 4], q=0.5)
    assert [point[2] for point in sorted(manhattan("title", rows, PENS[0]).points)] == list("abcd")


def test_a_forest_plot_survives_ratios_without_limits():
    rows = pd.DataFrame({"label": list("abc"), "hr": [2, 1e-9, np.nan], "ci_low": [1, 0, 1], "ci_high": [4, np.inf, 1]})
    assert "2.00 (1.00 to 4.00)" in forest("title", "description", rows, "Hazard ratio", "coefficients").svg
