"""An MCP server on stdio that starts at once, offers what tools.json says, and misbehaves."""

import json
import os
import sys
import time
from pathlib import Path


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(request_id, name, arguments):
    with Path("calls").open("a") as calls:
        print(name, file=calls)
    if name == "hang":
        time.sleep(600)
    elif name == "crash":
        os._exit(1)
    elif name == "refuse":
        send(id=request_id, error={"code": -32602, "message": "private"})
    elif name == "garble":
        print("private", os.environ.get("API_KEY"), flush=True)
        send(id=request_id, result={"content": "private"})
    else:
        image = {"type": "image", "data": "aGk=", "mimeType": "image/png"}
        structured = {"arguments": arguments, "env": dict(os.environ)}
        result = {"content": [image], "structuredContent": structured, "isError": name == "fail"}
        send(id=request_id, result=result)


Path("pid").write_text(str(os.getpid()))
if Path("down").exists():
    sys.exit(f"bad key {os.environ.get('API_KEY')}")
for line in sys.stdin:
    request = json.loads(line)
    method, params = request.get("method"), request.get("params", {})
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}}
        send(id=request["id"], result={"protocolVersion": "2025-06-18", **about})
    elif method == "tools/list":
        tools = json.loads(Path("tools.json").read_text())
        page = (
            {"tools": tools[1:]} if "cursor" in params else {"tools": tools[:1], "nextCursor": "1"}
        )
        send(id=request["id"], result=page)
    elif method == "tools/call":
        call(request["id"], params["name"], params.get("arguments"))
    elif method and "id" in request:
        send(id=request["id"], error={"code": -32601, "message": "no such method"})
