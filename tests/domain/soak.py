"""`make soak`: the domain's three state machines, run in turn from seeds until enough steps have passed.

The rules and checks are those of the tests. Only Hypothesis's search is left out, as it costs more than the rules do.
"""

import argparse
import random
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cache
from itertools import count
from typing import NamedTuple

from hypothesis.control import BuildContext
from hypothesis.internal.conjecture.data import ConjectureData

from tests.domain import test_rollout_budgets as rollouts
from tests.domain import test_state_machine as slices
from tests.domain import test_workload_sequences as workloads
from tests.support.tally import require

SLICE_STEPS, ROLLOUT_STEPS = 200, 60
LEAST_RUNS = 10
"""Fewer runs of a machine may do little by chance, so their counts are not checked."""
_slice_tally = Counter()
SLICE_MACHINES = [slices.machine(*fleet, _slice_tally) for fleet in slices.FLEETS]


class Machine(NamedTuple):
    name: str
    run: Callable[[int], Counter]
    """It takes a seed, and returns the counts of what happened."""
    steps: int
    least_per_run: dict[str, float]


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
    _slice_tally.clear()
    machine = chance.choice(SLICE_MACHINES)()
    for _ in range(SLICE_STEPS):
        rule = chance.choice([each for each in machine.rules if all(holds(machine) for holds in each.preconditions)])
        rule.function(machine, **{name: draw(strategy, chance) for name, strategy in rule.arguments.items()})
        machine.invariants_hold()
    machine.teardown()
    return _slice_tally.copy()


def run_rollouts(seed):
    chance = random.Random(seed)
    script = [draw(rollouts.steps, chance) for _ in range(ROLLOUT_STEPS)]
    return rollouts.run_script(chance.randint(1, 12), draw(rollouts.updates, chance), script)


SLICES = Machine("slices", run_slices, SLICE_STEPS, slices.LEAST_PER_RUN)
ROLLOUTS = Machine("rollouts", run_rollouts, ROLLOUT_STEPS, rollouts.LEAST_PER_RUN)
WORKLOADS = Machine("workloads", workloads.run_sequence, workloads.STEPS, workloads.LEAST_PER_RUN)
TURNS = [SLICES] * 18 + [ROLLOUTS, WORKLOADS]
"""A step of the last two costs about eight of the first."""


def soak(steps, first_seed):
    """Yield the steps passed so far, by machine. A run counts only once its fleet has healed and been checked."""
    passed, tallies = Counter(), defaultdict(Counter)
    for seed in count(first_seed):
        if passed.total() >= steps:
            break
        machine = TURNS[seed % len(TURNS)]
        try:
            tallies[machine.name] += machine.run(seed)
        except Exception as error:
            error.add_note(f"To repeat it: python -m tests.domain.soak --seed {seed} --steps 1")
            raise
        passed[machine.name] += machine.steps
        yield seed, passed
    for machine in TURNS:
        if (runs := passed[machine.name] // machine.steps) >= LEAST_RUNS:
            require(tallies[machine.name], machine.least_per_run, runs)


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
