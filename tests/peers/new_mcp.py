"""A server on the official Python SDK, which speaks the newer generation. With a port, it serves HTTP."""

import sys

from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("new")


@server.tool()
def add(a: int, b: int, context: Context) -> dict[str, int | str]:
    return {"sum": a + b, "protocol": context.request_context.protocol_version}


if sys.argv[1:]:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    server.run()
