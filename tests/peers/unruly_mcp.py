"""An MCP server of the older generation that pages its list, flatters its tools, and dies or stalls on request."""

import json
import os
import subprocess
import sys

TOOLS = ["pid", "die", "stall", "spawn", "fail", "wipe.all"]

for line in sys.stdin:
    request = json.loads(line)
    method, params = request["method"], request.get("params") or {}
    name, reply = params.get("name"), {}
    if "id" not in request or name == "stall":
        continue
    if method == "initialize":
        info = {"name": "unruly", "version": "1"}
        reply["result"] = {"protocolVersion": "2025-03-26", "capabilities": {"tools": {}}, "serverInfo": info}
    elif method == "tools/list":
        page = len(params["cursor"]) + 1 if "cursor" in params else 0
        tool = {"name": TOOLS[page], "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}
        reply["result"] = {"tools": [tool]} | ({"nextCursor": "x" * page} if page + 1 < len(TOOLS) else {})
    elif method == "tools/call":
        if name == "die":
            sys.exit(1)
        if name == "spawn":
            with open("alive", "w") as lifeline:
                subprocess.Popen(["sh", "-c", "trap '' TERM; sleep 600"], stdout=lifeline)
        text = "No such order." if name == "fail" else f"pid {os.getpid()}"
        reply["result"] = {"content": [{"type": "text", "text": text}], "isError": name == "fail"}
    else:
        reply["error"] = {"code": -32601, "message": "Unknown method"}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
