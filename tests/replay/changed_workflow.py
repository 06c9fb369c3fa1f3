"""CreateSlice as a careless change might leave it."""

from typing import Any

from temporalio import workflow

from slicewright.workflows import create_slice


@workflow.defn
class CreateSlice(create_slice.CreateSlice):
    @workflow.run
    async def run(self, *arguments: Any) -> Any:
        return await super().run(*arguments)

    async def _form(self, step):
        await workflow.sleep(1)
        return await super()._form(step)
