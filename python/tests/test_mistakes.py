"""Nothing in a task is frozen or ignored without a word: each mistake is an error at the user's line."""

import inspect
import itertools
import math
import random as standard_random
import time

import numpy as np
import pytest
from numpy.random import normal

import fdual
from numpy_tasks import Dock

COUNTS = {"steps": 0}
TABLE = np.arange(3.0)


def branch(self, x, random):
    return 1.0 if x > 0 else 0.0  # here


def builtin_max(self, x, random):
    return max(x, 0)  # here


def conversion(self, x, random):
    return float(x)  # here


def from_math(self, x, random):
    return math.sin(x)  # here


def into_constants(self, x, random):
    table = TABLE.copy()
    table[0] = x  # here


def in_place(self, x, random):
    table = TABLE.copy()
    table += x  # here


def indexed(self, x, random):
    return TABLE[random.integers(3)]  # here


def masked(self, x, random):
    values = np.array([x, -x])
    return values[values > 0].sum()  # here


def unsupported(self, x, random):
    return np.linalg.eigvals(np.array([[x]]))[0]  # here


def precedence(self, x, random):
    return x > 0 & x < 1  # here


def added_truths(self, x, random):
    return (x > 0) + (x > 1)  # here


def kept(self, x, random):
    previous = self.previous
    self.previous = x
    return x - previous  # here


def global_random(self, x, random):
    return x + np.random.normal()  # here


def imported_random(self, x, random):
    return x + normal()  # here


def new_generator(self, x, random):
    return x + (np.random.default_rng().random() < 0.999)  # here


def own_generator(self, x, random):
    lucky = self.generator.random() < 0.999  # here
    return x * lucky


def python_random(self, x, random):
    lucky = standard_random.random() < 0.999  # here
    return x * lucky


def counter(self, x, random):
    self.count += 1  # here
    return x * (self.count < 1000)


def global_counter(self, x, random):
    COUNTS["steps"] += 1  # here
    return x


def iterator(self, x, random):
    return x + next(self.numbers)  # here


def clock(self, x, random):
    return x + time.time()  # here


def too_long(self, x, random):
    for _ in range(100_000):
        x = np.sin(x)  # here


MISTAKES = {
    branch: "np.where",
    builtin_max: "np.maximum",
    conversion: "float()",
    from_math: "NumPy's function",
    into_constants: "np.array([...])",
    in_place: "a = a + b",
    indexed: "np.take",
    masked: "np.where(mask",
    unsupported: "`eigvals` cannot be recorded",
    precedence: "brackets",
    added_truths: "1.0 * a",
    kept: "kept from another call",
    global_random: "the argument `random`",
    imported_random: "the argument `random`",
    new_generator: "the argument `random`",
    own_generator: "changes self.generator",
    python_random: "changes the state of `random`",
    counter: "changes self.count",
    global_counter: "changes COUNTS",
    iterator: "something else each time",
    clock: "something else each time",
    too_long: "the limit of 2000000 values",
}


class Mistaken(Dock):
    def __init__(self, reward):
        self.reward = reward
        self.previous = 0.0
        self.count = 0
        self.generator = np.random.default_rng(0)
        self.numbers = itertools.count()

    def step(self, state, action, random):
        return state, self.reward(self, state["x"], random), False


def marked_line(function):
    lines, first = inspect.getsourcelines(function)
    return first + next(index for index, line in enumerate(lines) if line.endswith("# here\n"))


@pytest.mark.parametrize("mistake", MISTAKES, ids=lambda mistake: mistake.__name__)
def test_a_mistake_is_named_at_its_line_with_what_to_write(mistake, tmp_path):
    with pytest.raises(fdual.TaskError) as raised:
        fdual.train(Mistaken(mistake), out="run")
    assert str(raised.value).startswith(f"{__file__}:{marked_line(mistake)}: ")
    assert MISTAKES[mistake] in str(raised.value)
    assert not (tmp_path / "run").exists()
    assert inspect.ismodule(np) and np.zeros(1).dtype == float and type(np).__name__ == "module"


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (lambda state: ({**state, "x": np.ones(2) * state["x"]}, 0, False), r'state\["x"\] has the shape \(2,\)'),
        (lambda state: ({"x": state["x"]}, 0, False), r'lacks state\["v"\]'),
        (lambda state: ({**state, "t": 0}, 0, False), r'adds state\["t"\]'),
        (lambda state: ({**state, "v": "fast"}, 0, False), r'state\["v"\] must be a number'),
        (lambda state: (state, np.ones(2), False), "the reward must be one value"),
        (lambda state: (state, 0, False, False, {}), "must return the state, the reward and `terminated`"),
    ],
)
def test_a_faulty_result_is_named_at_the_line_that_returned_it(returned, message):
    class Faulty(Dock):
        def step(self, state, action, random):
            result = returned(state)
            return result  # here

    with pytest.raises(fdual.TaskError, match=f"{__file__}:{marked_line(Faulty.step)}: .*{message}"):
        fdual.make(Faulty())


def test_a_value_that_reset_left_on_the_task_is_refused_in_step():
    class Goal(Dock):
        def reset(self, random):
            self.goal = random.uniform()
            return super().reset(random)

        def step(self, state, action, random):
            return state, state["x"] - self.goal, False

    with pytest.raises(fdual.TaskError, match="kept from another call"):
        fdual.make(Goal())


def test_observing_may_not_change_the_state():
    class Meddling(Dock):
        def observe(self, state):
            state["v"] = 0.0
            return super().observe(state)

    with pytest.raises(fdual.TaskError, match="`observe` changes the state"):
        fdual.make(Meddling())


def test_a_cache_that_is_filled_once_is_no_mistake():
    class Cached(Dock):
        gains = None

        def observe(self, state):
            if self.gains is None:
                self.gains = np.linspace(1, 2, 2)
            return self.gains * super().observe(state)

    assert fdual.make(Cached()).reset(seed=0)[0][1] == 0


def test_check_names_the_first_value_that_is_not_finite_or_differs():
    class Root(Dock):
        def step(self, state, action, random):
            return {**state, "v": np.sqrt(action[0] - 10)}, 0.0, False

    class Cancelling(Dock):
        def step(self, state, action, random):
            return state, {"lost": (action[0] + 1e8) - 1e8}, False

    fdual.check(Dock())
    with pytest.raises(fdual.TaskError, match=r'state\["v"\] is not finite.* in step 1 of episode 1'):
        fdual.check(Root())
    with pytest.raises(fdual.TaskError, match=r"the reward differs in step 1 of episode 1: it is .* in NumPy and 0 as"):
        fdual.check(Cancelling())


def test_a_blow_up_in_training_is_named_by_its_key():
    class Runaway(Dock):
        def step(self, state, action, random):
            return {**state, "v": (state["v"] + 1) * 1e3}, 0.0, False

    with pytest.raises(RuntimeError, match=r'state\["v"\]'):
        fdual.train(Runaway(), steps="100k")
