"""`make soak`: the domain's three state machines, run in turn from seeds until enough steps have passed.

The rules and checks are those of the tests. Only Hypothesis's search is left out, as it costs more than the rules do.
"""

import argparse
import random
import tempfile
import time
from collections import Counter
from functools import cache
from itertools import count
from pathlib import Path

from hypothesis.control import BuildContext
from hypothesis.internal.conjecture.data import ConjectureData

from tests.domain import test_rollout_budgets as rollouts
from tests.domain import test_state_machine as slices
from tests.domain import test_workload_sequences as workloads

SLICE_STEPS, ROLLOUT_STEPS = 200, 60
SLICE_MACHINES = [slices.machine(*fleet) for fleet in slices.FLEETS]


@cache
def values_of(strategy):
    """Drawn once, since drawing a value costs as much as a step."""
    chance = random.Random(0)

    def one():
        data = ConjectureData(random=chance)
        with BuildContext(data, wrapped_test=None):
            return data.draw(strategy)

    return [one() for _ in range(2_000)]


def draw(strategy, chance):
    return chance.choice(values_of(strategy))


def run_slices(seed):
    chance = random.Random(seed)
    machine = chance.choice(SLICE_MACHINES)()
    for _ in range(SLICE_STEPS):
        rule = chance.choice([each for each in machine.rules if all(holds(machine) for holds in each.preconditions)])
        rule.function(machine, **{name: draw(strategy, chance) for name, strategy in rule.arguments.items()})
        machine.invariants_hold()
    machine.teardown()
    return SLICE_STEPS


def run_rollouts(seed):
    chance = random.Random(seed)
    script = [draw(rollouts.steps, chance) for _ in range(ROLLOUT_STEPS)]
    test = rollouts.test_budgets_hold_at_every_position_and_the_healed_group_reaches_its_goal
    test.hypothesis.inner_test(size=chance.randint(1, 12), first=draw(rollouts.updates, chance), script=script)
    return ROLLOUT_STEPS


def run_workloads(seed):
    with tempfile.TemporaryDirectory() as folder:
        workloads.test_a_sequence(Path(folder), seed)
    return workloads.STEPS


TURNS = [run_slices] * 18 + [run_rollouts, run_workloads]
"""A step of the last two costs about eight of the first."""


def soak(steps, first_seed):
    """Yield the steps passed so far, by machine. A run counts only once its fleet has healed and been checked."""
    passed = Counter()
    for seed in count(first_seed):
        if passed.total() >= steps:
            return
        run = TURNS[seed % len(TURNS)]
        try:
            passed[run.__name__.removeprefix("run_")] += run(seed)
        except Exception as error:
            error.add_note(f"To repeat it: python -m tests.domain.soak --seed {seed} --steps 1")
            raise
        yield seed, passed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0, help="of the first run; each later run takes the next")
    options = parser.parse_args()
    for seed, passed in soak(options.steps, options.seed):
        if seed % 100 == 99 or passed.total() >= options.steps:
            shares = ", ".join(f"{name} {steps:,}" for name, steps in passed.items())
            print(
                f"{passed.total():,} steps passed ({shares}) by seed {seed}, {time.process_time():.0f} s of CPU",
                flush=True,
            )


if __name__ == "__main__":
    main()
