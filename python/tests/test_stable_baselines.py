import gymnasium
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

import fdual


def test_their_evaluation_takes_our_policy():
    run = fdual.train("Pendulum-v1", device="cpu")
    mean, _ = evaluate_policy(fdual.load(run), make_vec_env("Pendulum-v1", seed=0), n_eval_episodes=20)
    assert mean > -300
    sampled, _ = evaluate_policy(run.policy, Monitor(gymnasium.make("Pendulum-v1")), 20, deterministic=False)
    assert sampled > -500


def test_their_ppo_learns_on_our_environment():
    torch.set_num_threads(1)
    envs = make_vec_env("fdual/InvertedPendulum-v5", n_envs=8, seed=0)
    model = PPO("MlpPolicy", envs, n_steps=256, batch_size=256, learning_rate=1e-3, seed=0, device="cpu").learn(30_000)
    assert evaluate_policy(model, envs, n_eval_episodes=8)[0] > 500
