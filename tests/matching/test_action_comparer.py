"""`match_tracks` for actions, on the motion features of oscillating squares and on given crop posteriors."""

import dataclasses

import numpy as np
import pytest
from synthetic import create_embedding, create_motion_features, create_single_chunk_table, create_tracklet

from vcoseg.embeddings.motion_features import MotionFeatures
from vcoseg.matching.consensus import Query, TextQuery
from vcoseg.matching.matcher import match_tracks
from vcoseg.methods.tubes.presets import get_preset
from vcoseg.models.vocabulary import load_vocabulary

VOCABULARY = load_vocabulary("action")
NAMES = [VOCABULARY.get_name(index) for index in range(len(VOCABULARY.sections))]
NOD, LATER_NOD = create_motion_features("nod"), create_motion_features("nod", phase=2)
SHEAR, STILL = create_motion_features("shear"), create_motion_features("nod", tempo=0)


def concatenate_features(*parts):
    features = MotionFeatures(*map(np.concatenate, zip(*parts, strict=True)))
    return features._replace(frames=np.arange(len(features.frames))[:, None] + [0, 1])


def create_action_table(*videos):
    """Each video is its motion features and the phrase that its crops show, or `None` if no phrase fits."""
    posteriors = [np.where(np.equal(NAMES, phrase or ""), 1000, 1.0) for _, phrase in videos]
    posteriors = [posterior / posterior.sum() for posterior in posteriors]

    def load_arrays(name, *_):
        motion, posterior = videos[int(name)][0], posteriors[int(name)]
        crops = {"crop_seconds": [0.5], "crop_embeddings": [posterior], "crop_log_posteriors": [np.log(posterior)]}
        return (
            motion.to_arrays() | crops | {"step_seconds": motion.frames / 25, "scene_embedding": create_embedding(name)}
        )

    ranges = [(0, len(motion.frames) + 1) for motion, _ in videos]
    table = create_single_chunk_table(*([create_tracklet("dog", frames=frames, shot=frames)] for frames in ranges))
    table.embeddings["root_posterior"] = np.array([posteriors[int(name)] ** 0.5 for name in table.video_names])
    return dataclasses.replace(table, load_arrays=load_arrays)


def match_actions(table, *queries):
    """Return the spans by video name, and the class names."""
    matches = match_tracks(table, queries, get_preset("action", "balanced").matching)
    spans = {name: [*t.spans] for name, tracks in zip(table.video_names, matches.selected, strict=True) for t in tracks}
    return spans, matches.class_names


@pytest.mark.parametrize(("hinted_video", "expected_videos"), [(None, "01"), ("2", "2")], ids=["consensus", "hint"])
def test_action_outside_the_vocabulary_matches_by_motion_and_has_no_name(hinted_video, expected_videos):
    table = create_action_table((NOD, None), (LATER_NOD, None), (SHEAR, None))
    queries = [Query(table.video_names.index(hinted_video), 15, "hint")] if hinted_video else []
    assert match_actions(table, *queries) == ({name: [(0, 30)] for name in expected_videos}, {})


@pytest.mark.parametrize(
    ("phrase", "expected"), [("rowing", ({"0": [(0, 30)], "1": [(0, 30)]}, {1: "rowing"})), ("sawing", ({}, {}))]
)
def test_different_motions_match_only_if_their_crops_mean_the_same(phrase, expected):
    assert match_actions(create_action_table((NOD, "rowing"), (SHEAR, phrase))) == expected


def test_text_selects_the_action_in_one_video_without_the_waiting():
    table = create_action_table((concatenate_features(STILL, STILL, NOD, NOD, STILL, STILL), "rowing"), (NOD, "sawing"))
    spans, names = match_actions(table, TextQuery("a rower", lambda rows: 10 * rows[:, NAMES.index("rowing")] - 5))
    assert (list(spans), names) == (["0"], {1: "a rower"})
    np.testing.assert_allclose(spans["0"], [(58, 117)], atol=13)
