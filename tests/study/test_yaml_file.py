import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from survcore.errors import InputError
from survcore.study.yaml_file import MAX_BYTES, read_yaml


@pytest.fixture
def read(tmp_path):
    def read(text):
        path = tmp_path / "study.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_yaml(path)

    return read


def test_scalars_stay_as_typed(read):
    found = read("\ufeffa: [no, 007, 1e-8, 1:30, 2020-01-01, 1.10, 'null', null]\r\non:\r\n")
    assert found == {"a": ["no", "007", "1e-8", "1:30", "2020-01-01", "1.10", "null", None], "on": None}


def test_every_repeated_key_is_named_with_both_lines(read):
    with pytest.raises(InputError) as error:
        read("a: 1\nb: {x: 1, x: 2}\na: 2\n")
    assert "line 2: the key 'x' repeats line 2" in error.value.problems[0]
    assert "line 3: the key 'a' repeats line 1" in error.value.problems[1]


def test_own_keys_win_over_merged_ones_and_earlier_merges_over_later(read):
    expected = {"x": "0", "y": "2", "z": "4"}
    assert read("a: &a {x: 1, y: 2}\nb: &b {y: 3, z: 4}\nc: {x: 0, <<: [*a, *b]}")["c"] == expected


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i}: &a{i} [{f'*a{i - 1}, ' * 9}]\n" for i in range(1, 12))
LADDER = "a0: &a0 [x]\n" + "".join(f"a{i}: &a{i} [*a{i - 1}]\n" for i in range(1, 2000))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param(BOMB, "100,000 values", id="aliases"),
        pytest.param(LADDER, "nested more than 20", id="nested aliases"),
        pytest.param("a: " + "[" * 100_000, "nested more than 20", id="brackets"),
        pytest.param("#" * (MAX_BYTES + 1), "1,000,000 bytes", id="size"),
        ("a: &a [*a]", "names no anchor"),
        ("a: !!python/name:print", "tag"),
        ("a: 1\n\tb: 2", "line 2"),
        ("a: 1\n---\nb: 2", "one YAML document"),
        ("", "one YAML document"),
        ("[a]: 1", "key must be text"),
        ("a: \x00", "not valid YAML"),
        ('a: "\\UFFFFFFFF"', "not valid YAML"),
        ("a: é".encode("latin-1"), "UTF-8"),
    ],
)
def test_refusals(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@settings(max_examples=200, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sampled_from([*"a1[]{},:-?|>'\"#!%\n\t ", ": ", "&x ", "*x", "<<", "---", "%YAML 1.3"])))
def test_any_text_gives_a_mapping_or_a_message(read, pieces):
    try:
        assert isinstance(read("".join(pieces)), dict)
    except InputError as error:
        assert "study.yaml" in str(error)
