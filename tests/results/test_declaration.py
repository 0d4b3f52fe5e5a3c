import pandas as pd
import pytest

from survcore.results.declaration import ResultTable

TABLE = ResultTable("hits", "Some hits", "feature model p", keys="feature model", optional="grid_*", shared=True)
ROWS = pd.DataFrame({"feature": ["a", "b"], "model": "fine_gray", "p": 0.5})


def test_a_table_has_its_columns_and_no_others():
    TABLE.check(ROWS.assign(grid_sex="male", symbol="A"))
    with pytest.raises(ValueError, match=r"lacks the columns \['p'\]"):
        TABLE.check(ROWS.drop(columns="p"))
    with pytest.raises(ValueError, match=r"undeclared columns \['sample'\]"):
        TABLE.check(ROWS.assign(sample="P1"))


def test_its_keys_name_a_row():
    with pytest.warns(UserWarning, match="the same feature model"):
        TABLE.check(ROWS.assign(feature="a"))
