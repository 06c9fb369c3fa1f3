"""A gRPC proxy on loopback that lets through only what Temporal Cloud documents for a namespace's key."""

from contextlib import asynccontextmanager

import grpc

WORKFLOW_SERVICE = "/temporal.api.workflowservice.v1.WorkflowService/"
ALLOWED = {
    "GetSystemInfo",  # Every SDK calls this to connect.
    # The rest are among the Write permissions at docs.temporal.io/cloud/manage-access/permissions-reference.
    *("CountWorkflowExecutions", "DescribeNamespace", "DescribeTaskQueue", "DescribeWorkflowExecution"),
    *("GetWorkflowExecutionHistory", "ListWorkflowExecutions", "PollActivityTaskQueue", "PollNexusTaskQueue"),
    *("PollWorkflowTaskQueue", "QueryWorkflow", "RecordActivityTaskHeartbeat", "RecordWorkerHeartbeat"),
    *("RequestCancelWorkflowExecution", "ResetStickyTaskQueue", "RespondActivityTaskCanceled"),
    *("RespondActivityTaskCompleted", "RespondActivityTaskFailed", "RespondQueryTaskCompleted"),
    *("RespondWorkflowTaskCompleted", "RespondWorkflowTaskFailed", "ShutdownWorker"),
    *("SignalWithStartWorkflowExecution", "SignalWorkflowExecution", "StartWorkflowExecution"),
}


@asynccontextmanager
async def cloud_in_front_of(address):
    """Yield the proxy's address, and the list of the methods that it has refused."""
    refused = []

    class Relay(grpc.GenericRpcHandler):
        def service(self, call):
            async def relay(request, context):
                if call.method.removeprefix(WORKFLOW_SERVICE) not in ALLOWED:
                    refused.append(call.method.rpartition("/")[2])
                    await context.abort(grpc.StatusCode.PERMISSION_DENIED, "Request unauthorized.")
                try:
                    return await channel.unary_unary(call.method)(request, timeout=context.time_remaining() or 70)
                except grpc.aio.AioRpcError as error:
                    await context.abort(error.code(), error.details(), tuple(error.trailing_metadata()))

            return grpc.unary_unary_rpc_method_handler(relay)

    async with grpc.aio.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        server = grpc.aio.server(handlers=[Relay()])
        port = server.add_insecure_port("127.0.0.1:0")
        await server.start()
        try:
            yield f"127.0.0.1:{port}", refused
        finally:
            await server.stop(0)
