from hypothesis import given
from hypothesis import strategies as st

from vcoseg.export.splits import SplitRequest, assign_splits


def create_requests(fingerprints):
    return [SplitRequest(str(index), f"{number:02d}", 1 + number % 2) for index, number in enumerate(fingerprints)]


@given(st.lists(st.lists(st.integers(0, 30)), max_size=4))
def test_content_keeps_one_split_across_copies_and_runs(runs):
    history, expected = {}, {}
    for fingerprints in runs:
        splits, history = assign_splits(create_requests(fingerprints), history)
        assert all(expected.setdefault(key, split) == split for key, split in zip(fingerprints, splits, strict=True))


@given(st.integers(1, 40))
def test_a_fifth_of_a_category_goes_to_val_from_the_second_clip(count):
    splits, _ = assign_splits(create_requests(range(0, 2 * count, 2)), {})
    assert splits.count("val") == (count + 3) // 5


def test_user_split_applies_to_copies_and_other_new_clips_go_to_train():
    clips = [SplitRequest("a", "x", 1, "test"), SplitRequest("copy", "x", 1), *create_requests([0, 2, 4])]
    assert assign_splits(clips, {"x": "train"})[0] == ["test", "test", "train", "train", "train"]


def test_conflicting_user_splits_of_copies_are_reported(caplog):
    assert assign_splits([SplitRequest("a", "x", 1, "train"), SplitRequest("b", "x", 1, "val")], {})[0] == [
        "train",
        "val",
    ]
    assert "b is in val, and a copy is in train" in caplog.text
