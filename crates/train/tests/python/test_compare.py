import csv
import json
from html.parser import HTMLParser

import numpy as np
import pytest
from rliable import library, metrics
from tensorboard.backend.event_processing.event_multiplexer import EventMultiplexer

TASKS = ["Pendulum-v1", "InvertedPendulum-v5", "Reacher-v5"]


@pytest.fixture
def grid(train, tmp_path):
    train(f"compare {' '.join(TASKS)} --seeds 7 --steps 25k --device cpu --set eval.episodes=8 --out grid")
    return tmp_path / "grid"


def test_the_statistics_are_rliables_and_the_curves_are_tensorboards(grid):
    results = json.loads((grid / "results.json").read_text())
    with (grid / "results.csv").open() as file:
        rows = list(csv.DictReader(file))
    scores = {
        algo: np.array([[float(r["score"]) for r in rows if (r["algo"], r["task"]) == (algo, t)] for t in TASKS]).T
        for algo in ("fdual", "ppo")
    }

    def check(found, statistic, arguments):
        values, intervals = library.get_interval_estimates({"": arguments}, statistic, reps=5000)
        low, high = intervals[""].ravel()
        assert found["value"] == pytest.approx(values[""], abs=1e-12)
        # Each side's ends carry the noise of its own resamples.
        assert [found["low"], found["high"]] == pytest.approx([low, high], abs=0.06 * (high - low))

    np.random.seed(0)
    for algo in results["algos"]:
        check(algo["interquartile_mean"], metrics.aggregate_iqm, scores[algo["algo"]])
    pair = [scores["fdual"], scores["ppo"]]
    check(results["pairs"][0]["probability_of_improvement"], metrics.probability_of_improvement, pair)

    events = EventMultiplexer(size_guidance={"scalars": 0}).AddRunsFromDirectory(str(grid)).Reload()
    assert set(events.Runs()) == {f"{t}/{algo}/seed-{seed}" for t in TASKS for algo in scores for seed in range(1, 8)}
    last = [events.Scalars(f"Reacher-v5/ppo/seed-{seed}", "rollout/ep_rew_mean")[-1].value for seed in range(1, 8)]
    assert results["tasks"][2]["cells"][1]["curve"][-1]["mean_return"] == pytest.approx(np.mean(last))


def test_the_report_stands_alone_and_keeps_text_as_text(train, tmp_path):
    robot = tmp_path / "<script>alert(1).xml"
    robot.write_text(
        '<mujoco><worldbody><body><joint name="cart" type="slide" axis="1 0 0"/><geom size="0.1"/><body>'
        '<joint axis="0 1 0"/><geom size="0.1" pos="0 0 0.5"/></body></body></worldbody>'
        '<actuator><motor joint="cart" ctrlrange="-1 1" ctrllimited="true"/></actuator></mujoco>'
    )
    train(f"compare InvertedPendulum-v5 --seeds 2 --steps 30k --device cpu --set env.xml_file={robot.name} --out grid")
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, attributes: tags.append((tag, attributes)), texts.append
    parser.feed((tmp_path / "grid/report.html").read_text())
    assert [tag for tag, _ in tags].count("svg") == 2
    assert not [tag for tag, attributes in tags if tag == "script" or {"src", "href"} & dict(attributes).keys()]
    assert robot.name in "".join(texts)
    assert "within noise" in texts
