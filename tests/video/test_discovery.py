import shutil

import pytest
from media import encode_video, make_numbered_frames

from vcoseg import InputError
from vcoseg.video.discovery import ClipFinder
from vcoseg.video.inputs import open_inputs
from vcoseg.video.label_list import read_label_list

FRAMES = make_numbered_frames(2)


def create_files(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def name_frames(directory, count):
    return [f"{directory}/{index}.jpg" for index in range(count)]


def get_warnings(caplog, root):
    return [message.replace(f"{root}/", "") for message in caplog.messages]


def list_videos(directory):
    finder = ClipFinder()
    finder.log_skipped(clips := finder.expand_path(directory))
    return [clip for clip in clips if clip != directory]


def list_batch(root, output_directory):
    return [(clip.label, clip.path.relative_to(root).as_posix()) for clip in read_label_list(root, output_directory)]


@pytest.mark.parametrize(
    ("files", "expected_clips", "expected_skipped"),
    [
        (["z.mp4", "day1/cam/a.3g2", "day1/b.F4V"], ["z.mp4", "day1/b.F4V", "day1/cam/a.3g2"], []),
        (["a.mp4", *name_frames(".", 4)], ["a.mp4"], ["0.jpg, 1.jpg, 2.jpg, 3.jpg"]),
        (["a.mp4", *name_frames(".", 11)], [], ["a.mp4"]),
        (["a.mp4", *name_frames("frames", 11)], ["a.mp4"], ["frames"]),
        (["videos/a.mp4", "thumbnails/a.jpg"], ["videos/a.mp4"], ["thumbnails"]),
        (["a/a.mp4", "a/a.jpg", *name_frames("b", 11)], ["a/a.mp4", "b"], ["a/a.jpg"]),
        (["a/0.jpg", "a/masks/0.txt", "b/c/0.jpg"], ["a"], ["a/masks", "b/c"]),
        (
            ["a.mp4", "b.xyz", ".c.mp4", "._a.mp4", ".DS_Store", "Thumbs.db", ".git/d.mp4"],
            ["a.mp4"],
            [".c.mp4", "b.xyz"],
        ),
        (["a.mp4", "out/.written.json", "out/demo.png", "out/previews/a.mp4"], ["a.mp4"], ["out"]),
        (["a.mp4", "result.json", "day1/b.mp4"], ["a.mp4", "day1/b.mp4"], ["result.json"]),
    ],
)
def test_each_path_in_a_directory_is_used_or_reported(tmp_path, caplog, files, expected_clips, expected_skipped):
    create_files(tmp_path, *files)
    assert [path.relative_to(tmp_path).as_posix() for path in list_videos(tmp_path)] == expected_clips
    assert [warning.partition("): ")[2] for warning in get_warnings(caplog, tmp_path)] == expected_skipped


def test_many_sidecar_files_give_one_warning_that_shows_each_suffix(tmp_path, caplog):
    create_files(tmp_path, "a.mp4", "z\x1b.xyz", *(f"{index}.json" for index in range(1000)))
    list_videos(tmp_path)
    assert get_warnings(caplog, tmp_path) == [
        "skipped (not a known video or image suffix): 0.json, 1.json, 2.json, 3.json, 4.json and 995 more; z\\x1b.xyz"
    ]


def test_symbolic_link_cycle_lists_each_video_once(tmp_path, caplog):
    create_files(tmp_path, "clips/day1/a.mp4", "outside.mp4")
    (tmp_path / "clips/day1/up").symlink_to(tmp_path)
    (tmp_path / "clips/latest").symlink_to("day1")
    assert list_videos(tmp_path / "clips") == [tmp_path / "clips/day1/a.mp4"]
    assert get_warnings(caplog, tmp_path)[0].endswith("symbolic link): clips/latest, clips/day1/up")


@pytest.mark.parametrize(("name", "format_name"), [("a.3g2", "3g2"), ("a.f4v", "f4v")])
def test_less_common_containers_in_a_directory_are_opened(tmp_path, name, format_name):
    encode_video(tmp_path / name, FRAMES, format=format_name)
    assert open_inputs([tmp_path], 25)["a"].read_timeline().frame_count == 2


def test_naming_a_directory_and_its_subdirectory_opens_each_video_once(tmp_path):
    (tmp_path / "day1").mkdir()
    shutil.copyfile(encode_video(tmp_path / "z.mp4", FRAMES), tmp_path / "day1/b.mp4")
    assert list(open_inputs([tmp_path, tmp_path / "day1"], 25)) == ["z", "b"]


@pytest.mark.parametrize("ignored", [(), (".*",), ("result.json",)])
def test_output_of_a_run_is_an_input_only_if_named_explicitly(pair, tmp_path, caplog, ignored):
    shutil.copytree(pair.folder, tmp_path / "out", ignore=shutil.ignore_patterns(*ignored))
    (tmp_path / "day1").mkdir()
    encode_video(tmp_path / "day1/a.mp4", FRAMES)
    for videos in [tmp_path], [tmp_path / "**/*.mp4"], [tmp_path / "*"], sorted(tmp_path.iterdir()):
        caplog.clear()
        assert list(open_inputs(videos, 25)) == ["a"]
        [warning] = get_warnings(caplog, tmp_path)
        assert warning.startswith("skipped (vcoseg output directory, or inside one): out")
    assert list(open_inputs([tmp_path / "out/previews/*.mp4"], 25)) == ["desert", "meadow"]


def test_batch_root_reports_everything_that_is_not_a_labeled_clip(tmp_path, caplog):
    create_files(tmp_path, "loose.mp4", "car/day1/a.mp4", "dog/b.mp4", *name_frames("dog", 12), *name_frames("cat", 3))
    (tmp_path / "empty").mkdir()
    assert list_batch(tmp_path, tmp_path / "out") == [("car", "car/day1/a.mp4"), ("dog", "dog/b.mp4")]
    assert get_warnings(caplog, tmp_path) == [
        "skipped (not in a label's subdirectory): loose.mp4",
        "skipped (its images are not used as frames unless this directory is named as a clip): cat",
        "skipped (images beside video files): dog/0.jpg, dog/1.jpg, dog/2.jpg, dog/3.jpg, dog/4.jpg and 7 more",
        "skipped (label directory without clips): empty",
    ]


@pytest.mark.parametrize("output", ["car/out", "car", "out"])
def test_label_directory_is_used_without_the_output_directory(tmp_path, output):
    create_files(tmp_path, "car/a.mp4", f"{output}/dog/previews/a.mp4")
    assert list_batch(tmp_path, tmp_path / output) == [("car", "car/a.mp4")]


def test_batch_root_without_clips_is_refused(tmp_path):
    create_files(tmp_path, "a.mp4")
    with pytest.raises(InputError, match="one subdirectory per label"):
        list_batch(tmp_path, tmp_path / "out")


def test_directory_in_a_label_list_expands_to_its_clips(tmp_path):
    create_files(tmp_path, "a/a.mp4", *name_frames("a", 3), *name_frames("b", 3))
    (tmp_path / "list.csv").write_text("path,label\na,car\nb,car\n")
    clips = read_label_list(tmp_path / "list.csv", tmp_path / "out")
    assert [clip.path for clip in clips] == [tmp_path / "a/a.mp4", tmp_path / "b"]
