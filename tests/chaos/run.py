"""One run of chaos. The seed fixes the requests and the blows, but not how the processes interleave."""

import asyncio
import random
from collections import Counter
from dataclasses import dataclass

from tests.chaos.aftermath import findings_after
from tests.chaos.audit import accepted, check_some_were_accepted, outcomes_of_changes
from tests.chaos.caller import Caller
from tests.chaos.happenings import check_enough_happened, count_happenings
from tests.chaos.havoc import Havoc
from tests.chaos.mix import groundwork, mix
from tests.chaos.opening import play_opening
from tests.chaos.rig import open_rig

CALLERS = 6
FEW = 2
"""So many failures in a short run may all be due to its faults."""
LINGER_SECONDS = 1.5
"""A caller waits this long for the outcome, so that most changes end and some are overtaken."""


@dataclass(frozen=True)
class Report:
    figures: Counter
    findings: list


async def run_chaos(folder, store, *, seed, operations, workers=3, operations_per_blow=25, longest_blow_seconds=8):
    """The longest freeze outlasts an activity's heartbeat, so a thawed worker finds its work given to another."""
    draw = random.Random(seed)
    script = mix(draw, operations, folder)
    async with open_rig(folder, store, workers=workers) as rig:
        caller, havoc = Caller(rig.connection), Havoc(rig, longest_blow_seconds)
        await asyncio.gather(*map(caller.send, groundwork(folder)))
        await play_opening(rig, caller)
        plan, remaining = havoc.plan(draw, len(script), operations_per_blow), enumerate(script)

        async def call():
            for place, operation in remaining:
                for blow in plan[place]:
                    tasks.create_task(blow())
                await caller.send(operation, linger_seconds=LINGER_SECONDS)

        async with asyncio.TaskGroup() as tasks:
            await asyncio.wait([tasks.create_task(call()) for _ in range(CALLERS)])
            havoc.is_over = True

        findings = await findings_after(rig, caller)
        records, ids = list(rig.connection.journal.records()), {operation.id for operation in script}
        outcomes = outcomes_of_changes(rig.connection.journal, records, caller.receipts)
        if outcomes["failed"] > outcomes["succeeded"] + FEW:
            findings.append(f"most creations and reconfigurations failed: {dict(outcomes)}")
        findings += check_some_were_accepted(records, caller.receipts)
        happenings = count_happenings(records)
        findings += check_enough_happened(happenings, operations)
        figures = {
            "operations": len(ids),
            "accepted": sum(record.request_id in ids for record in accepted(records, caller.receipts)),
            "sent again on purpose": len(script) - len(ids),
            "workflows started again in all": caller.receipts.sends - len(caller.receipts.sent),
            **{f"creations and reconfigurations {how}": count for how, count in outcomes.items()},
            **happenings,
            **havoc.dealt,
            "events": len(records),
        }
        return Report(Counter(figures), findings)
