"""Settings that must change nothing, or change every table alike."""

from tests.analyses.crossing import Crossed, differences, example_data

MODEL = {"kind": "model", "terms": ["age", "arm"], "group_by": "arm"}


def test_one_stratum_is_none(tmp_path):
    plain, stratified = (Crossed(tmp_path, example_data(), MODEL | more) for more in ({}, {"strata": "everyone"}))
    assert differences(plain.tables(), stratified.tables()) <= {"table_one", "censoring"}
