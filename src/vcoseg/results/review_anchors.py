"""Identify clips, tracks and classes by content, because a rerun may change their names and ids."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from vcoseg.ops.boxes import compute_box_iou
from vcoseg.results.manifest import ResultManifest
from vcoseg.results.review_file import ClassCorrection, ClassMember, Correction, Review, TrackAnchor
from vcoseg.results.schema import Track
from vcoseg.results.video import VideoResult

_BOXES_PER_TRACK = 5
_MEMBERS_PER_CLASS = 5
_MIN_SAME_TRACK_IOU = 0.5


class ClipIndex:
    """Finds the videos of a result by fingerprint or, if either side has none, by name."""

    def __init__(self, videos: Iterable[VideoResult]) -> None:
        self._by_name = {video.name: video for video in videos}
        self._by_fingerprint: defaultdict[str | None, list[VideoResult]] = defaultdict(list)
        for video in self._by_name.values():
            self._by_fingerprint[video.fingerprint].append(video)

    def find_videos(self, name: str, fingerprint: str | None) -> list[VideoResult]:
        video = self._by_name.get(name)
        if video and (not fingerprint or video.fingerprint in (None, fingerprint)):
            return [video]
        return self._by_fingerprint.get(fingerprint, []) if fingerprint else []


def sample_track_frames(track: Track, count: int) -> list[int]:
    """Return up to `count` evenly spaced frames in which the track is visible."""
    frames = [frame for span in track.spans for frame in range(span.start_frame, span.end_frame)]
    return sorted({frames[len(frames) * (2 * index + 1) // (2 * count)] for index in range(count)})


def create_anchor(video: VideoResult, track: Track, class_key: str | None = None) -> TrackAnchor:
    boxes = tuple(
        (index, *instance.box_xyxy)
        for index in sample_track_frames(track, _BOXES_PER_TRACK)
        for instance in video.frame(index).instances
        if instance.track_id == track.id
    )
    return TrackAnchor(track.id, boxes, class_key)


def match_anchor(video: VideoResult, anchor: TrackAnchor) -> list[int]:
    """Return each track that best overlaps the anchor in most of the anchor's frames where that track is visible."""
    visible_counts: Counter[int] = Counter()
    match_counts: Counter[int] = Counter()
    for index, *box in anchor.boxes:
        boxes = {item.track_id: item.box_xyxy for item in video.frame(index).instances} if index < video.frames else {}
        visible_counts.update(boxes.keys())
        if boxes.get(anchor.track) == tuple(box):
            match_counts[anchor.track] += 1
        elif boxes:
            iou, track_id = max((compute_box_iou(other, box), track_id) for track_id, other in boxes.items())
            match_counts[track_id] += iou >= _MIN_SAME_TRACK_IOU
    return [track_id for track_id, count in match_counts.items() if 2 * count > visible_counts[track_id]]


def create_class_members(prediction: ResultManifest) -> dict[int, tuple[ClassMember, ...]]:
    """Return the most confident tracks of each class id."""
    members: defaultdict[int, tuple[ClassMember, ...]] = defaultdict(tuple)
    tracks = [(video, track) for video in prediction.videos for track in video.tracks]
    for video, track in sorted(tracks, key=lambda pair: -pair[1].confidence):
        if len(members[track.class_id]) < _MEMBERS_PER_CLASS:
            members[track.class_id] += (ClassMember(video.name, create_anchor(video, track), video.fingerprint),)
    return members


def translate_class_keys(review: Review, prediction: ResultManifest, keys: Mapping[int, str]) -> Review:
    """Return the review with each class under its key in `prediction`, given the key of each class id.

    A class is the one that holds most of its members, or else the one of its name. Each is matched at most once, and
    a class without a match keeps a key that no other has.
    """
    anchored_keys = [item.class_key for item in review.classes if item.members]
    votes = _count_member_votes(review, prediction, keys)
    real_names = {item.name for item in prediction.classes} & set(keys.values())
    pairs = sorted(votes, key=lambda pair: (pair[0] != pair[1] or pair[0] not in real_names, -votes[pair]))
    translations: dict[str | None, str] = {}
    for old_key, key in [*pairs, *((key, key) for key in anchored_keys if key in real_names)]:
        if old_key not in translations and key not in translations.values():
            translations[old_key] = key
    translations |= {
        key: f"{key} (earlier run)" for key in anchored_keys if key not in translations and key in keys.values()
    }
    return replace_class_keys(review, translations)


def _count_member_votes(
    review: Review, prediction: ResultManifest, keys: Mapping[int, str]
) -> Counter[tuple[str, str]]:
    clips = ClipIndex(prediction.videos)
    return Counter(
        (item.class_key, keys[track.class_id])
        for item in review.classes
        for member in item.members
        for video in clips.find_videos(member.clip, member.fingerprint)[:1]
        for track in _select_tracks(video, match_anchor(video, member.anchor))
        if track.class_id in keys
    )


def _select_tracks(video: VideoResult, track_ids: Sequence[int]) -> list[Track]:
    return [track for track in video.tracks if track.id in track_ids]


def replace_class_keys(review: Review, translations: Mapping[str | None, str]) -> Review:
    def translate[T: (TrackAnchor, ClassCorrection, Correction)](record: T) -> T:
        key = translations.get(record.class_key, record.class_key)
        return record if key == record.class_key else replace(record, class_key=key)

    classes = (
        replace(item, merge_into=translations.get(item.merge_into, item.merge_into)) if item.merge_into else item
        for item in map(translate, review.classes)
    )
    corrections = (
        replace(item, anchors=item.anchors and tuple(map(translate, item.anchors)))
        for item in map(translate, review.corrections)
    )
    return replace(review, classes=tuple(classes), corrections=tuple(corrections))
