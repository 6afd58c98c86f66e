"""The user's key and melody part, and the selection of melody rows from stored events."""

import pyarrow as pa
import pytest

from notegram.music import key_names, melody_selection, overrides

ABSENT = overrides.NO_MATCHING_PART


@pytest.mark.parametrize("text", ["", "H:major", "C:", "C:blues", "Cm", "C###:major", "final:x"])
def test_parse_key_rejects_invalid_text(text):
    with pytest.raises(ValueError, match=r"TONIC:MODE|invalid mode"):
        key_names.parse_key(text)


@pytest.mark.parametrize(
    ("key", "kind", "expected"),
    [
        (None, "score", "major"),
        ("A:min", "score", "minor"),
        ("FINAL", "score", "any"),
        (None, "degrees", "any"),
    ],
)
def test_get_default_mode_follows_key_option(key, kind, expected):
    assert key_names.get_default_mode(key, kind) == expected


@pytest.mark.parametrize(
    ("stored", "tonic", "mode", "expected"),
    [
        (("score", "D", "major", "declared"), "B♭", "Minor", ("B-", "minor", "user")),
        (("score", "D", "major", "checked"), "e", None, ("E", "dorian", "user")),
        (("score", "D", "major", "checked"), "F", " ", ("F", "major", "user")),
        (("score", "D", "major", "inferred"), "A", None, ("A", "major", "user")),
        (("score", "D", "major", "checked"), None, "minor", ("D", "minor", "user")),
        (("score", "D", "major", "signature"), None, "minor", ("B", "minor", "user")),
        (("score", "D", "major", "checked"), None, "", ("D", "major", "checked")),
        (("degrees", None, "major", "declared"), "C", "minor", (None, "minor", "user")),
        (("text", None, None, None), "C", "minor", (None, None, None)),
    ],
)
def test_override_keys_completes_partial_key_from_stored_key(stored, tonic, mode, expected):
    columns = [pa.array([value], pa.string()) for value in (*stored, tonic, mode)]
    works = pa.table(columns[:4], ["kind", "tonic", "mode", "key_source"])
    (row,) = overrides.override_keys(works, *columns[4:]).to_pylist()
    assert tuple(row.values())[1:] == expected


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("violin", 1),
        ("VIOLIN I", 2),
        ("Flo\u0308te", 4),
        (" 05 ", 5),
        ("3", ABSENT),
        ("viol", ABSENT),
        (".*", ABSENT),
        (" ", None),
    ],
)
def test_find_part_numbers_matches_number_name_or_words(query, expected):
    names = ["Violin II", "Violin I", "Flöte", None]
    parts = pa.table({"work_id": [7] * 4, "part": [1, 2, 4, 5], "name": names})
    assert overrides.find_part_numbers([7], [query], parts).to_pylist() == [expected]


EVENTS = pa.table(
    {
        "work_id": [9, 9, 9, 9, 4, 4],
        "part": [1, 1, 2, 2, 1, 2],
        "onset": [0, 2, 0, 1, 0, 0],
        "top_line": [True] * 6,
        "melody": [True, True, False, True, False, True],
        "lead": [True, True, False, False, True, False],
        "tonic": pa.array([0, 7, 0, 0, 2, 2], pa.int8()),
        "causal_tonic": pa.array([5] * 6, pa.int8()),
        "mode": pa.array(["major"] * 4 + ["minor"] * 2).dictionary_encode(),
    }
)


@pytest.mark.parametrize(
    ("rule", "user_parts", "mode", "expected"),
    [
        ("auto", [None, None], None, [0, 3, 1, 5]),
        ("auto", [None, None], "minor", [5]),
        ("auto", [2, None], None, [2, 3, 5]),
        ("lead", [None, ABSENT], None, [0, 1]),
        ("parts", [2, None], None, [0, 1, 2, 3, 4, 5]),
    ],
)
def test_select_melody_rows_returns_rows_in_time_order(rule, user_parts, mode, expected):
    works = pa.table({"work_id": [9, 4], "melody_part": pa.array(user_parts, pa.int16())})
    assert melody_selection.select_melody_rows(works, EVENTS, rule, mode).tolist() == expected


@pytest.mark.parametrize(("causal_keys", "stored_tonic"), [(False, 2), (True, 5)])
def test_apply_keys_replaces_keys_of_user_works_only(causal_keys, stored_tonic):
    works = pa.table(
        [[9, 4], ["B-", "D"], ["dorian", "minor"], ["user", "inferred"]],
        ["work_id", "tonic", "mode", "key_source"],
    )
    events = melody_selection.apply_keys(works, EVENTS, causal_keys)
    assert events["tonic"].to_pylist() == [10] * 4 + [stored_tonic] * 2
    assert events["mode"].to_pylist() == ["dorian"] * 4 + ["minor"] * 2
