import imageio_ffmpeg
import numpy as np
import pytest
from pytest import approx

import acme_explore
from acme_explore.errors import InputError


def frames_of(video):
    reader = imageio_ffmpeg.read_frames(str(video))
    width, height = next(reader)["size"]
    return np.array([np.frombuffer(frame, np.uint8).reshape(height, width, 3) for frame in reader])


def test_a_video_has_a_frame_for_each_step_and_captions_on_request(report_runs, tmp_path):
    for captions in False, True:
        video = tmp_path / f"-{captions} $x.mp4"
        result = acme_explore.evaluate(
            report_runs / "<b>x</b>", episodes=2, video=video, captions=captions
        )
        assert result == acme_explore.evaluate(report_runs / "<b>x</b>", episodes=2)
        frames = frames_of(video)
        assert frames.shape == (2 * 41, 480 + 32 * captions, 480, 3)
        car_at_its_start = frames[0, 90, 90].tolist()
        assert car_at_its_start == approx([255, 170, 30], abs=30)
    assert frames[0, 480:].max() > 200


def test_a_task_that_renders_itself_gets_a_video(tmp_path):
    short = {"method": "online", "max_steps": 1, "max_episode_steps": 5, "eval_episodes": 1}
    acme_explore.train(
        "pendulum", short | {"hidden_dims": [4]}, out=tmp_path / "run", launch="single"
    )
    acme_explore.evaluate(tmp_path / "run", video=tmp_path / "swing.mp4")
    frames = frames_of(tmp_path / "swing.mp4")
    assert len(frames) == 6 and not np.array_equal(frames[0], frames[-1])


def test_a_video_that_cannot_be_made_is_refused_and_leaves_nothing(finished_run, tmp_path):
    (tmp_path / "taken.mp4").touch()
    for name, message in (
        ("taken.mp4", "exists"),
        ("a.gif", "end in .mp4"),
        ("a.mp4", "render_mode"),
    ):
        with pytest.raises(InputError, match=message):
            acme_explore.evaluate(finished_run, video=tmp_path / name)
    with pytest.raises(InputError, match="Add --video"):
        acme_explore.evaluate(finished_run, captions=True)
    assert [file.name for file in tmp_path.iterdir()] == ["taken.mp4"]
