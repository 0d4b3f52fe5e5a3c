import numpy as np
import pandas as pd
import pytest

from survcore.errors import InputError

CLEAN = "id,time,site\n007,1.5,Århus\n7,20,New York\n1e3,,Leeds\n"
TABS = CLEAN.replace(",", "\t")
SAVED = {
    "clean": CLEAN,
    "tabs": TABS,
    "bars": CLEAN.replace(",", "|"),
    "european": "\ufeffAll;;\r\nid;time;site\r\n007;1,5;Århus\r\n;;\r\n7;20;New York\r\n1e3;#N/A;Leeds\r\n;;\r\n",
    "rows without values": CLEAN.replace("site\n", "site\n,-,\n") + "NA,NA,NA\n",
    "old mac": CLEAN.replace("\n", "\r"),
    "title": "Cohort report, final version\n\n" + TABS,
    "export details": "Exported on,2024-01-01\n" + CLEAN,
    "group names": "Patient,Follow-up,\n" + CLEAN,
    "separator line": "sep=,\n" + CLEAN,
    "comments": '# a 5" plate, by hand\n# source: a, b, c, d\n' + CLEAN,
    "cbioportal": "#Id\tTime\tSite\n#Id\tTime\tSite\n#STRING\tNUMBER\tSTRING\n#1\t1\t1\n" + TABS,
    "commented header": "#" + TABS,
    "padded": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "no-break space and loose accent": CLEAN.replace("New York", "New\xa0York").replace("Å", "A\u030a"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": CLEAN.replace("\n", ",\n").replace("site,", "site"),
    "header case": CLEAN.replace("id,time,site", "ID, Time ,SITE"),
    "quoted": '"id", "time", "site"\n"007", "1,5", "Århus" \n"7","20","New York"\n"1e3","n/a","Leeds"',
    "spaces": 'id  time site\n 007 1.5  Århus\n7 20 "New York"\n1e3 NA Leeds\n',
    "r row names": '"id" "time" "site"\n"1" "007" 1.5 "Århus"\n"2" "7" 20 "New York"\n"3" "1e3" NA "Leeds"\n',
    "r escapes": '"id","note","time","site"\n"007","a \\"b\\" c",1.5,"Århus"\n7,,20,New York\n1e3,,,Leeds\n',
    "a note in the margin": CLEAN.replace("\n", ",,\n").replace("York,,", "York,moved,"),
    "line break in a note": 'id,note,time,site\n007,"one,\ntwo",1.5,Århus\n7,5" cut,20,New York\n1e3,"a" b,,Leeds\n',
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_reads_like_the_clean_one(table, text):
    found = table(text)
    assert found.ids("id").tolist() == ["007", "7", "1e3"]
    np.testing.assert_array_equal(found.numbers("time"), [1.5, 20, np.nan])
    assert found.text("site").tolist() == ["Århus", "New York", "Leeds"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("id,time\n", "no rows of data"),
        ("id,time,x\na,1,2\nb,2\nc,3,4\n", "line 3 has 2 field"),
        ("id,time,x\na,1,2\nb,2,5,3\nc,3,4\n" + "d,1,2\n" * 3, "line 3 has 4 field"),
        ("id,time,x,\na,1,2,\nb,2,5,3,\nc,3,4,\n", "line 3 has 5 field"),
        ('id,time,x\na,"1,2\nb,2,3\n', "line 2 has a quote"),
        ('id,x,note\na,1,"tall\nb,2,\nc,3,\nd,4,6"\ne,5,\n', "line 2 has a quote"),
        ('id,x,site\na,1,York\nb,2,"\nc,3,"\n', "line 3 has a quote"),
        ("id,time\na,1\nb,2\nTotal,3\n", "line 4 is a summary row"),
        ("time,x,\na,1,2\nb,3,4\n", "one cell too far left"),
    ],
)
def test_a_broken_table_is_refused_with_the_place(table, text, message):
    with pytest.raises(InputError, match=message):
        table(text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_are_refused(table, save, encoding):
    with pytest.raises(InputError, match="not UTF-8"):
        table(save(CLEAN.encode(encoding)))


def test_columns_are_found_by_name(table):
    found = table("OS.time,age,Age,x,x\n1,2,3,4,5\n")
    assert found.find("os time") == "OS.time"
    assert found.numbers("Age").tolist() == [3]
    assert not found.has("stage")
    for name, message in [("AGE", "more than one"), ("x", "columns 4, 5"), ("OS.tmie", "Did you mean 'OS.time'")]:
        with pytest.raises(InputError, match=message):
            found.numbers(name)


def test_unnamed_row_names_can_be_asked_for(table):
    found = table('"time" "age"\n"a" 1 50\n"b" 2 60\n')
    assert found.columns == ["row_names", "time", "age"]
    assert found.ids("row_names").tolist() == ["a", "b"]


def test_words_that_can_be_levels_are_missing_only_among_numbers(table):
    found = table("id,er,dose\nNA,None,-\nb,-,unknown\nc,[Not Available],3\nd,-9.0,-9.0\n", missing=[-9])
    assert found.ids("id")[0] == "NA"
    assert found.text("er").fillna("gone").tolist() == ["None", "-", "gone", "gone"]
    np.testing.assert_array_equal(found.numbers("dose"), [np.nan, np.nan, 3, np.nan])


def test_a_stray_word_names_its_cell_and_makes_no_factor(table):
    found = table("Title\n\nid,age\na,50\n\nb,fifty\nc,60\n")
    assert found.is_numeric("age")
    with pytest.raises(InputError, match=r"data.txt, line 6, column 'age': 'fifty' is not a number.*`missing`"):
        found.numbers("age")


@pytest.mark.parametrize(
    ("cells", "numeric"),
    [
        ([f"{kilos} kg" for kilos in range(50, 70)], True),
        (["<LOD"] * 30 + [f"0.{i}5" for i in range(20)], True),
        (["1a", "1b", "2a", "2b", "3"] * 4, False),
        (["0:LIVING", "1:DECEASED"], False),
        (["NA", ""], False),
    ],
)
def test_measurements_are_told_from_levels(table, cells, numeric):
    assert table("id\tx\n" + "".join(f"p\t{cell}\n" for cell in cells)).is_numeric("x") is numeric


def test_separators_within_cells_of_several_lines_do_not_count(table):
    assert table('id|note\na|"x\n;\n;"\nb|"y\n;\n;"\n').ids("id").tolist() == ["a", "b"]


def test_spaces_after_a_quote_are_dropped_only_outside_the_cell(table):
    assert table('id,note\n"a" ,"5"" , cut"\n').ids("note").tolist() == ['5" , cut']


def test_keys_override_what_is_found(table):
    found = table("a|b;c\nid|x;y\np|1;2\n", separator="|", header_line=2)
    assert found.text("x;y").tolist() == ["1;2"]


@pytest.mark.parametrize(
    ("name", "keys", "message"),
    [
        ("a.csv", {"sheet": "one"}, "`sheet` has no meaning"),
        ("a.csv", {"format": "minitab"}, "Use one of anndata, bgen, excel"),
        ("a.rds", {}, "cannot be read as an R file"),
        ("a.vcf", {}, "not a table"),
        ("a.parquet", {}, "cannot be read as Parquet"),
        ("a.csv.gz", {}, "cannot be read as .gz text"),
    ],
)
def test_a_file_or_key_that_does_not_fit_is_refused(table, save, name, keys, message):
    with pytest.raises(InputError, match=message):
        table(save(CLEAN.encode(), name), **keys)


def test_parquet_columns_read_like_text(table, tmp_path):
    days = pd.to_datetime(["2020-01-02", None])
    columns = {"x": [1.234, np.nan], "arm": pd.Categorical(["a", None]), "day": days, "list": [[1], [2]], "n": [7.0, 8]}
    pd.DataFrame(columns, index=["007", "7"]).to_parquet(tmp_path / "a.parquet")
    found = table(tmp_path / "a.parquet")
    assert found.ids("row_names").tolist() == ["007", "7"]
    assert found.ids("n").tolist() == ["7", "8"]
    assert found.text("arm").isna().tolist() == [False, True]
    np.testing.assert_array_equal(found.numbers("x"), [1.234, np.nan])
    np.testing.assert_array_equal(found.dates("day"), days)


def test_commas_in_a_text_column_cast_no_doubt_on_stored_numbers(table, tmp_path):
    columns = {"id": ["a", "b"], "single": np.float32([1.234, 2.345]), "typed": ["1,5", "2,25"]}
    pd.DataFrame(columns).to_parquet(tmp_path / "a.parquet")
    found = table(tmp_path / "a.parquet")
    assert [found.numbers(name).tolist() for name in ("single", "typed")] == [[1.234, 2.345], [1.5, 2.25]]


def test_stored_numbers_meet_the_same_rules_as_text(table, tmp_path):
    columns = {
        "id": ["a", None, "c"],
        "n": [-9, None, 2],
        "single": np.float32([0.1, np.nan, 1]),
        "log": [1, None, np.inf],
    }
    pd.DataFrame(columns).to_parquet(tmp_path / "a.parquet")
    found = table(tmp_path / "a.parquet", missing=-9)
    np.testing.assert_array_equal([found.numbers("n"), found.numbers("single")], [[np.nan, 2], [0.1, 1]])
    with pytest.raises(InputError, match="row 3, column 'log': 'inf' is not a finite number"):
        found.numbers("log")


@pytest.mark.parametrize("odd", ["", "\n", ",,\n", 'q,1,"two\nlines"\n', 'q, 1, "a, b"\n'])
def test_lines_keep_their_numbers_among_regular_and_irregular_blocks(table, small_blocks, odd):
    regular = "".join(f'p{row},{row},"x, y"\n' for row in range(300))
    text = "id,x,note\n" + regular + odd + regular + "last,oops,z\n"
    found = table(text)
    assert len(found) == 601 + odd.startswith("q")
    with pytest.raises(InputError, match=f"line {text.count(chr(10))}, column 'x': 'oops'"):
        found.numbers("x")


def test_a_quote_left_open_in_the_last_line_is_refused(table):
    with pytest.raises(InputError, match="line 2002 has a quote"):
        table("id,x\n" + "a,1\n" * 2000 + 'b,"2\n')
