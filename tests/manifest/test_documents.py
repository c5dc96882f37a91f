import json

import pytest
import yaml

from provider_lib import SpecError
from provider_lib.spec.documents import parse_document, read_document, to_yaml


def read(text):
    return parse_document(text, "file.yaml").data


@pytest.mark.parametrize(
    "word", ["no", "on", "y", "1:30", "010", "0x1F", "1_000", "1.10", "1e3", "2026-01-01", ".inf"]
)
def test_yamls_surprises_stay_text(word):
    assert read(f"{word}: {word}") == {word: word}


def test_plain_values_keep_their_types():
    assert read("{a: 8, b: 0.5, c: true, d: null, e: '8', f: , 1: !!str 2, null: x}") == {
        **{"a": 8, "b": 0.5, "c": True, "d": None, "e": "8", "f": "", "1": "2", "null": "x"}
    }


def test_anchors_and_merge_keys_work():
    text = "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {z: 3, <<: [*a, *b]}\nd: *a"
    assert read(text)["c"] == {"x": 1, "y": 1, "z": 3}
    assert read(text)["d"] == {"x": 1, "y": 1}


@pytest.mark.parametrize("indent", [None, 2, "\t"])
def test_json_is_read_too(indent):
    data = {"a": [1, 2.5, None, True, "é/\n"], "b": {"c": ""}}
    assert read(json.dumps(data, indent=indent)) == data


@pytest.mark.parametrize("text", ["\N{ROCKET}", "\\\N{ROCKET}\U0010ffff", r"\ud83d\ude80"])
def test_json_may_escape_a_character_as_a_pair_of_surrogates(text):
    assert read(json.dumps({text: [text, "\N{ROCKET}"]})) == {text: [text, "\N{ROCKET}"]}


def test_what_looks_like_such_a_pair_in_yaml_stays_text():
    assert read(r"""{a: 'echo "\ud83d\ude80"'}""") == {"a": r'echo "\ud83d\ude80"'}


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    path = tmp_path / "file.yaml"
    path.write_bytes(b"\xef\xbb\xbf---\r\na: |\r\n  one\r\n  two\r\nb: 1\r\n---\r\n")
    assert read_document(path).data == {"a": "one\ntwo\n", "b": 1}


def rows(entry, count):
    return "".join(
        f"- [{','.join(entry(f'{r}x{n}') for n in range(10_000))}]\n" for r in range(count)
    )


def bomb(joined):
    levels = (f"l{n + 1}: &l{n + 1} " + joined(f"*l{n}") for n in range(30))
    return "\n".join(["l0: &l0 {a: b}", *levels])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: 2\na: 3", ":3: 'a' is given twice, first on line 1"),
        ('{"a": 1,\n"a": 3}', ":2: 'a' is given twice"),
        ("a:\n\tb: 1", ":2: .*spaces, not tabs"),
        ("a:\u00a01\nb: 2", ":2: .*odd space '.xa0'"),
        ("```yaml\na: 1\n```", ":1: .*Markdown fence"),
        ("a: [1, 2\nb: 3", ":2: not valid YAML.*from line 1"),
        ("regions:\n  - us\n  - !us-east-1\n", ":3: .*Put quotes"),
        ("regions: [us, !us-east-1]", ":1: .*Put quotes"),
        ("regions: [*-east-1]", ":1: .*quotes around a value that starts with \\*"),
        ("a: !!python/object/apply:os.getcwd []", "tags are not used here"),
        ("a: &a [*a]", "no finished anchor &a"),
        ("a: {<<: 1}", "<< merges mappings"),
        ("? [a]\n: 1", "cannot be a key"),
        ("a: 1\n---\nb: 2", ":2: a second document"),
        ("a: 1\nb: \x00", ":2: control characters"),
        pytest.param(bomb(lambda a: f"[{a}, {a}, {a}]"), "aliases expand past", id="alias-bomb"),
        pytest.param(bomb(lambda a: f"{{<<: [{a}, {a}]}}"), "limit of", id="merge-bomb"),
        pytest.param(bomb(lambda a: f"[[[{a}]]]"), "limit of 40 levels", id="deep-aliases"),
        pytest.param("[" * 100_000, "limit of 40 levels", id="deep"),
        pytest.param("[" + "1," * 10_001 + "]", "limit of 10,000 entries", id="long"),
        pytest.param(rows(lambda _: "1", 51), "limit of 500,000 values", id="values"),
        pytest.param(rows(lambda n: f"&{n} 1", 3), "limit of 20,000 anchors", id="anchors"),
        pytest.param("#" * 10_000_001, "limit of 10 MB", id="large"),
    ],
)
def test_a_bad_document_is_refused_with_its_file_and_line(text, message):
    with pytest.raises(SpecError, match=f"^file.yaml.*{message}"):
        read(text)


def test_what_we_write_means_the_same_to_any_reader():
    words = ["no", "010", "1:30", "8", "null", "", "!eu", "*", "a: b", "é\n#", 8, 0.5, True, None]
    data = {"words": words, "again": words, "rows": [{"on": "off"}], "010": {}}
    assert read(to_yaml(data)) == yaml.safe_load(to_yaml(data)) == data
