import json
import os
import subprocess
import time

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

EVERY_ITERATION = """rollout/diverged time/fps train/learning_rate train/policy_gradient_loss train/value_loss
    train/entropy_loss train/approx_kl train/explained_variance train/std train/mean_value"""
OWN_TAGS = {
    "fdual": "dual/temperature dual/baseline dual/divergence dual/effective_sample_size",
    "ppo": "train/clip_fraction",
}
BATCH = 2048


def read(run):
    """Keeps every point, and any that would overlap."""
    return EventAccumulator(str(run), {"scalars": 0, "histograms": 0}, purge_orphaned_data=False).Reload()


@pytest.mark.parametrize("algo", OWN_TAGS)
def test_every_event_is_read_back(train, tmp_path, algo):
    train(f"Pendulum-v1 --algo {algo} --device cpu --steps {30 * BATCH} --out run")
    events, steps = read(tmp_path / "run"), [BATCH * iteration for iteration in range(1, 31)]
    regular = [*EVERY_ITERATION.split(), *OWN_TAGS[algo].split()]
    episodes = ["rollout/ep_rew_mean", "rollout/ep_len_mean"]
    evaluations = ["eval/mean_reward", "eval/mean_ep_length", "eval/diverged"]
    assert set(events.Tags()["scalars"]) == {*regular, *episodes, *evaluations}
    for tag in regular:
        assert [point.step for point in events.Scalars(tag)] == steps
        assert np.isfinite([point.value for point in events.Scalars(tag)]).all()
    # The first episodes end at step 200 of each environment, in the seventh iteration.
    assert [(point.step, point.value) for point in events.Scalars(episodes[1])] == [(step, 200) for step in steps[6:]]
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    assert [point.step for point in events.Scalars("eval/mean_reward")] == steps[5::6]
    assert events.Scalars("eval/mean_reward")[-1].value == pytest.approx(summary["eval_return"])
    if algo == "fdual":
        assert [point.value for point in events.Scalars("dual/divergence")] == pytest.approx([0.04] * 30, abs=1e-4)
        assert [point.step for point in events.Histograms("dual/weights")] == steps
        for histogram in (point.histogram_value for point in events.Histograms("dual/weights")):
            assert sum(histogram.bucket) == histogram.num == BATCH
            assert histogram.sum == pytest.approx(BATCH, rel=1e-4)


def test_a_killed_and_resumed_run_has_one_clean_curve(train, tmp_path):
    start = f"Pendulum-v1 --device cpu --steps {990 * BATCH} --set checkpoint.seconds=0.2 --out run"
    checkpoint = tmp_path / "run/checkpoint.safetensors"
    for arguments in [start, "resume run", "resume run"]:
        before = checkpoint.read_bytes() if checkpoint.exists() else None
        process = subprocess.Popen([os.environ["TRAIN"], *arguments.split()], cwd=tmp_path)
        while process.poll() is None and (not checkpoint.exists() or checkpoint.read_bytes() == before):
            time.sleep(0.01)
        time.sleep(0.1)
        process.kill()
        process.wait()
    train("resume run")
    assert [point.step for point in read(tmp_path / "run").Scalars("train/std")] == list(
        range(BATCH, 991 * BATCH, BATCH)
    )
