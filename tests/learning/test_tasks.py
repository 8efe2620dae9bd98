"""What a task may give and ask for: keys, images, terms, figures, bounds, a hook, kernels and pickling."""

import copy
import pickle
from typing import NamedTuple

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import torsor as ts
from tests.compare import close
from tests.learning.pucks import Puck, Watched
from torsor.learning import ArmReach, Env, QuadrupedVelocity, VectorEnv


def with_(kind=Puck, **attributes):
    return type(kind.__name__, (kind,), attributes)()


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_keys_images_and_info_are_batched_as_gymnasium_batches_them(mode):
    pair = (
        VectorEnv(Watched(), 4, autoreset_mode=mode),
        SyncVectorEnv([lambda: Env(Watched())] * 4, autoreset_mode=mode),
    )
    assert pair[0].observation_space == pair[1].observation_space
    assert pair[0].single_observation_space["color"] == Box(0, 255, (36, 40, 3), np.uint8)
    assert data_equivalence(*(envs.reset(seed=0) for envs in pair), exact=True)
    for actions in np.random.default_rng(0).uniform(-0.5, 1.5, (30, 4, 1)):
        ours, theirs = (envs.step(actions) for envs in pair)
        assert ours[0] in pair[0].observation_space
        assert data_equivalence(ours, theirs, exact=True)
    assert len(pair[0].task.endings) > 10


def test_a_cameras_images_are_observations():
    class Filmed(Puck):
        def build(self):
            world = super().build()
            world.add_camera("eye", pose=ts.pose((-1, 0, 0), [[0, 0, 1], [-1, 0, 0], [0, -1, 0]]), size=(9, 7))
            return world

        def observe(self, sim):
            image = sim.render("eye")
            return {"color": image.color, "depth": image.depth, "things": image.segmentation}

    envs = VectorEnv(Filmed(), 2)
    envs.reset()
    seen = envs.step([[1.0], [-1.0]])[0]
    assert seen in envs.observation_space
    assert (seen["color"].shape, seen["color"].dtype) == ((2, 7, 9, 3), np.uint8)
    close(seen["depth"][:, 3, 4], [0.95, 0.85], 1e-6)
    assert seen["depth"][0, 0, 0] == np.finfo(np.float32).max
    assert seen["things"][0, 3, [0, 4]].tolist() == [-1, 0]


@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64])
def test_an_infinity_of_any_width_is_observed_as_the_largest_float32(kind):
    env = Env(with_(observe=lambda *_: np.array([[-np.inf, 1.5, np.inf]], kind)))
    assert env.reset()[0].tolist() == [np.finfo(np.float32).min, 1.5, np.finfo(np.float32).max]


def test_the_reward_is_the_sum_of_its_terms_which_info_has():
    env = Env(Watched())
    env.reset()
    _, reward, _, _, info = env.step([0.5])
    close(info.pop("position"), [0.025, 0, 0], 1e-12)
    assert info == pytest.approx({"reward/speed": 0.5, "reward/effort": -0.25, "is_ahead": True})
    assert reward == pytest.approx(0.25)


@pytest.mark.parametrize("mode", AutoresetMode)
def test_the_hook_sees_each_episodes_last_state_once(mode):
    envs = VectorEnv(Watched(), 2, autoreset_mode=mode)
    envs.reset()
    for _ in range(7):
        ended = np.logical_or(*envs.step([[0.5], [0.1]])[2:4])
        if mode == AutoresetMode.DISABLED and ended.any():
            envs.reset(options={"reset_mask": ended})
    close(envs.task.endings, [(0, True, 0.4, 5 * 0.4**2 / 2), (1, False, 0.7, 0.7**2 / 2)], 1e-12)


def test_a_task_may_truncate_an_episode_itself():
    envs = VectorEnv(with_(truncated=lambda self, sim: sim["puck"].q[:, 0] < 0), 2)
    envs.reset()
    _, _, terminated, truncated, _ = envs.step([[0.1], [-0.1]])
    assert (terminated.tolist(), truncated.tolist()) == ([False, False], [False, True])


@pytest.mark.parametrize(
    ("bounds", "space", "taken"),
    [
        ((-1.0, 1.0), (-1, 1), [-1, 0.5, 1]),
        (([1.0], 3), (1, 3), [1, 1, 3]),
        ((0, np.inf), (0, np.inf), [0, 0.5, 7]),
        (None, (-np.inf, np.inf), [-5, 0.5, 7]),
    ],
)
def test_actions_are_clipped_to_the_tasks_own_bounds(bounds, space, taken):
    envs = VectorEnv(with_(action_bounds=bounds), 3)
    assert envs.single_action_space == Box(*space, (1,))
    envs.reset()
    close(envs.step([[-5], [0.5], [7]])[1], taken, 1e-12)  # A unit of action gives a unit of speed.


class Terms(NamedTuple):
    speed: float
    effort: float


class Compiled(Watched):
    """It holds a handle and its simulation, too."""

    def prepare(self, sim):
        super().prepare(sim)
        self.held = {"sim": sim, "pucks": [sim["puck"]]}

    def reward(self, sim, actions):
        assert self.held["sim"] is sim
        return self.terms(self.held["pucks"][0].v, actions)

    @ts.compile
    def terms(self, v, action):
        return Terms(v[3], -action @ action)


def test_a_kernels_named_tuple_stands_for_a_dictionary():
    pair = VectorEnv(Compiled(), 3), VectorEnv(Watched(), 3)
    for envs in pair:
        envs.reset()
    assert data_equivalence(*(envs.step([[0.1], [0.2], [0.3]]) for envs in pair), exact=True)


@pytest.mark.parametrize(
    "make",
    [
        lambda: VectorEnv(QuadrupedVelocity(), 3, max_episode_steps=9),
        lambda: VectorEnv(Compiled(), 3, autoreset_mode="SameStep"),
        lambda: gymnasium.make("torsor/ArmReach-v0", max_episode_steps=200),
    ],
)
@pytest.mark.parametrize("copied", [lambda env: pickle.loads(pickle.dumps(env)), copy.deepcopy])
def test_a_pickled_environment_goes_on_with_the_same_bits(make, copied):
    env = make()
    env.reset(seed=3)
    actions = np.random.default_rng(0).uniform(-1, 1, (60, *env.action_space.shape)).astype(np.float32)
    for action in actions[:19]:  # The quadrupeds have just ended, and are yet to be reset.
        env.step(action)
    twin = copied(copied(env))
    assert twin.unwrapped.sim is not env.unwrapped.sim
    for action in actions[19:]:
        assert data_equivalence(twin.step(action), env.step(action), exact=True)
    assert data_equivalence(twin.reset(), env.reset(), exact=True)


def test_a_pickle_has_what_was_changed_in_the_task_and_the_simulation():
    envs = VectorEnv(ArmReach(), 2)
    envs.task.goals[1] = 1, 2, 3
    envs.sim.set("gravity", (0, 0, -1))
    twin = pickle.loads(pickle.dumps(envs))
    assert twin.task.goals[1].tolist() == [1, 2, 3]
    assert twin.sim.get("gravity")[:, 2].tolist() == [-1, -1]
    with pytest.raises(gymnasium.error.ResetNeeded):
        twin.step(np.zeros((2, 6)))


def later(changes):
    """Its observation has these changes once it has stepped."""
    return with_(Watched, observe=lambda self, sim: Watched.observe(self, sim) | (changes if sim.time.any() else {}))


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (later({"depth": np.ones((2, 40, 36))}), r'observe\["depth"\] .* shape \(2, 36, 40\), not \(2, 40, 36\)'),
        (later({"state": np.ones(2)}), r'observe\["state"\] .* shape \(2, 2\), not \(2,\)'),
        (later({"more": np.ones((2, 1))}), 'gave the keys "state", "color", "depth" at first, and now .*"more"'),
        (later({"color": np.ones((2, 36, 40, 3))}), r'\["color"\] gave uint8 at first, and now gives float64'),
        (later({"state": [[0, 0], [0, np.nan]]}), r'observe\["state"\] gave for environment 1 has a NaN'),
        (with_(observe=lambda self, sim: {"t": sim.time}), r'observe\["t"\] must give .* \(2, n\).*, not \(2,\)'),
        (with_(observe=lambda self, sim: {"a": {"b": np.ones((2, 1))}}), r'observe\["a"\] gave must hold real'),
        (with_(observe=lambda self, sim: {0: np.ones((2, 1))}), "must be text"),
        (with_(observe=lambda self, sim: {}), "an empty dictionary"),
        (with_(reward=lambda self, sim, a: {"cost": a}), r'reward\["cost"\] .* shape \(2,\), not \(2, 1\)'),
        (with_(reward=lambda self, sim, a: {"cost": [np.nan, 0]}), r'\["cost"\] gave for environment 0 has a NaN'),
        (with_(reward=lambda self, sim, a: {"gap": [0, -np.inf]}), r'\["gap"\] gave for environment 1 is infinite'),
        (with_(reward=lambda self, sim, a: {"a": [3e38, 0], "b": [3e38, 0]}), r"environment 0 adds up to 6e\+38"),
        (with_(info=lambda self, sim: {"level": 3}), r'info\["level"\] must give a row for each world'),
        (with_(info=lambda self, sim: sim.time), "info must give a dictionary"),
        (with_(info=lambda self, sim: {"failure": sim.time}), "the environment uses that name"),
        (with_(action_bounds=1.0), r"action_bounds must be \(low, high\), or None"),
        (with_(action_bounds=(1, -1)), "with room between them"),
        (with_(action_bounds=(0, [1, 2])), r"action_bounds must be one number or have shape \(1,\)"),
        (with_(action_bounds=None), "environment 1 is infinite"),
    ],
)
def test_mistakes_name_the_key_and_both_shapes(task, message):
    def run():
        envs = VectorEnv(task, 2)
        envs.reset()
        envs.step([[0.0], [np.inf]])

    with pytest.raises(ts.ArgumentError, match=message):
        run()
