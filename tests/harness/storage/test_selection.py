from builders import build_record
from hypothesis import example, given, settings
from hypothesis import strategies as st

from gpumap.harness.storage.identity import ComponentIdentity
from gpumap.harness.storage.selection import iter_remaining_runs, list_result_keys

SCORES = st.dictionaries(st.tuples(st.sampled_from("abc"), st.integers(1, 2)), st.booleans())
RECORDS = st.lists(st.tuples(st.integers(0, 1), st.sampled_from(["", "x"]), SCORES), max_size=5)


def build_score(name, revision, is_ok):
    identity = ComponentIdentity(name=name, revision=revision, parameters={})
    outcome = {"status": "ok", "value": 0.5} if is_ok else {"status": "failed"}
    return {"settings": identity, **outcome}


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(RECORDS)
@example(
    [
        (0, "", {("a", 1): True, ("b", 1): False, ("c", 1): False}),
        (0, "", {("b", 1): True, ("c", 1): True, ("d", 1): True}),
    ]
)
def test_every_result_is_in_one_of_finitely_many_groups(specs):
    records = [
        build_record(
            *("pca", seed, 0),
            parts=[part],
            scores=[build_score(*key, is_ok) for key, is_ok in scores.items()],
        )
        for seed, part, scores in specs
    ]
    expected = {(each.settings.digest, key) for each in records for key in ("", *each.score_values)}
    actual = set()
    for runs in iter_remaining_runs(records, []):
        keys = {key for run in runs for key in list_result_keys(run)}
        assert keys - actual
        actual |= keys
    assert actual == expected
