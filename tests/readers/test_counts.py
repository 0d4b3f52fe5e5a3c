"""An assay that the study declares to be counts, saved with points between thousands."""

import pytest

from survcore.errors import InputError
from survcore.readers import open_matrix
from survcore.study.assays import Assay

LAYOUTS = {
    "features_in_rows": "gene\tS1\tS2\na\t25.838\t1.204\nb\t3.000\t512.007\n",
    "samples_in_rows": "id,a,b\nS1,25.838,3.000\nS2,1.204,512.007\n",
}


def first_value(path, text, **keys):
    path.write_text(text)
    matrix = open_matrix(Assay(path=path, **keys), {"S1", "S2"}.__contains__)
    return next(matrix.blocks()).values[0, 0]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("declared", [{"transform": "log_cpm"}, {"min_count": 10}])
def test_counts_that_all_look_like_decimals_need_their_mark(tmp_path, layout, declared):
    path = tmp_path / "counts.txt"
    text = LAYOUTS[layout]
    with pytest.raises(InputError, match=r"counts.txt.*'25.838' could hold a decimal mark or a thousands mark"):
        first_value(path, text, **declared)
    assert first_value(path, text, decimal=",", **declared) == 25838
    assert first_value(path, text, decimal=".", **declared) == 25.838
    assert first_value(path, text) == 25.838
    # Salmon's estimated counts also have three decimals, but some are under 1.
    assert first_value(path, text.replace("3.000", "0.000"), **declared) == 25.838
