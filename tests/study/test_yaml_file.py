import subprocess
import sys

import pytest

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


CAPPED = """
import resource, sys
from pathlib import Path
resource.setrlimit(resource.RLIMIT_AS, (256 << 20, 256 << 20))
resource.setrlimit(resource.RLIMIT_CPU, (3, 3))
from survcore.errors import InputError
from survcore.study.yaml_file import read_yaml
for name in sys.argv[1:]:
    try:
        read_yaml(Path(name))
    except InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")
def test_every_limit_holds_under_a_cap_on_memory_and_time(tmp_path):
    flat, keys = "a: [" + "x," * 400_000 + "]", "".join(f"{number}: x\n" for number in range(60_000))
    texts = [BOMB, LADDER, flat, keys, "a: " + "[" * 900_000, "a: " + "{" * 900_000, "- " * 400_000, ""]
    files = [tmp_path / f"{number}.yaml" for number in range(len(texts))]
    for file, text in zip(files, texts, strict=True):
        file.write_text(text)
    with files[-1].open("wb") as sparse:
        sparse.truncate(1 << 32)
    run = subprocess.run([sys.executable, "-c", CAPPED, *files], capture_output=True, text=True, check=True)
    assert ["the limit" in line for line in run.stdout.splitlines()] == [True] * len(texts)


def test_colons_inside_a_bracketed_list_stay_in_their_text(read):
    assert read("a: [rna:GATA3, 0:LIVING, {b: c:d}]") == {"a": ["rna:GATA3", "0:LIVING", {"b": "c:d"}]}


def test_no_break_spaces_from_a_web_page_are_spaces(read):
    assert read("a:\n\xa0\xa0b:\xa0c") == {"a": {"b": "c"}}
