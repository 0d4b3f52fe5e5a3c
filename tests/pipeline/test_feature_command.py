"""`survcore feature` draws from a finished run, wherever that has been moved."""

import shutil

import pandas as pd
import pytest

from survcore.commands.feature import write_feature
from survcore.errors import InputError
from survcore.results.files import WORK


def test_it_draws_what_the_run_draws_of_a_leading_feature(finished, tmp_path):
    feature = finished.table("schoenfeld")["feature"].iloc[0]
    write_feature(finished.results / "main", feature, None, tmp_path / "drawn")
    files = list((tmp_path / "drawn/figures").glob("*.tsv"))
    assert sum("incidence" in file.name for file in files) == 2
    for file in files:
        ours, runs = (pd.read_csv(each, sep="\t") for each in (file, finished.results / "main/figures" / file.name))
        pd.testing.assert_frame_equal(ours, runs, check_dtype=False)
    page = (tmp_path / "drawn/feature.html").read_text(encoding="utf-8")
    assert page.count("<figure") == len(files) and "times the rate of" in page


def test_it_refuses_results_that_no_longer_match_their_stored_data(finished, tmp_path):
    def refused(folder, message):
        with pytest.raises(InputError, match=message):
            write_feature(folder, "any", None, tmp_path / "drawn")

    refused(finished.results, "not an analysis of a finished run")
    refused(finished.results / "mian", "no analysis 'mian'")
    (finished.results / WORK / "receipts/clean.main.json").write_text('{"stamp": "of a later run"}')
    refused(finished.results / "main", "did not finish")
    shutil.rmtree(finished.results / WORK)
    refused(finished.results / "main", "as a bundle does")
