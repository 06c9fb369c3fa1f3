"""CreateSlice as a careless change might leave it."""

from typing import Any

from temporalio import workflow

from slicewright.workflows import create_slice


@workflow.defn
class CreateSlice(create_slice.CreateSlice):
    @workflow.run
    async def run(self, *arguments: Any) -> Any:
        return await super().run(*arguments)

    async def run_step(self, name, summary):
        await workflow.sleep(1)
        return await super().run_step(name, summary)
