"""The end of a run: let the healed fleet settle, and audit it with its drains, without them, and emptied."""

import asyncio
import time

from tests.chaos.audit import audit, check_empty, check_settled
from tests.chaos.caller import through_outages
from tests.chaos.operations import deletions, undrain

SETTLE_SECONDS = 120


async def findings_after(rig, caller):
    journal, fabric = rig.connection.journal, rig.connection.fabric

    async def audit_when(check):
        """A request that was sent twice may still be on its way, so an audit counts only if the log stood still."""
        deadline = time.monotonic() + SETTLE_SECONDS
        while True:
            fleet = journal.current()
            unmet = list(check(fleet))
            findings = unmet or audit(journal.store, fabric, caller.receipts)
            if (not unmet and journal.store.head() == fleet.position) or time.monotonic() > deadline:
                return findings
            await asyncio.sleep(0.1)

    def audit_at_rest():
        return audit_when(lambda fleet: check_settled(fleet, fabric.watermark()))

    if findings := await through_outages(audit_at_rest):
        return findings
    if drains := journal.current().hardware.drains:
        await asyncio.gather(*(caller.send(undrain(part)) for part in drains))
        if findings := await through_outages(audit_at_rest):
            return findings
    await asyncio.gather(*map(caller.send, deletions(journal.current())))
    findings = await through_outages(lambda: audit_when(lambda fleet: check_empty(fleet, fabric.inventory())))
    return [*findings, *_check_workers(rig.workers)]


def _check_workers(workers):
    for worker in workers:
        if worker.process.poll() is not None:
            yield f"a worker died by itself, with status {worker.process.returncode}: see {worker.log}"
        if "failed unexpectedly" in worker.output():
            yield f"an activity met a defect: see {worker.log}"
