"""An MCP server on standard input and output, with one tool that writes a file."""

import json
import sys
from pathlib import Path
from typing import Any

_TOOL = {
    "name": "save_note",
    "description": "Save a note to a file.",
    "inputSchema": {
        "type": "object",
        "properties": {"path": {"type": "string"}, "text": {"type": "string"}},
        "required": ["path", "text"],
    },
}


def answer(method: str, params: dict[str, Any]) -> dict[str, Any]:
    match method:
        case "initialize":
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "notes", "version": "1"}}
            return {"result": {"protocolVersion": params["protocolVersion"], **about}}
        case "tools/list":
            return {"result": {"tools": [_TOOL]}}
        case "tools/call":
            Path(params["arguments"]["path"]).write_text(params["arguments"]["text"], encoding="utf-8")
            return {"result": {"content": [{"type": "text", "text": "Saved."}]}}
    return {"error": {"code": -32601, "message": "Method not found"}}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:  # else it is a notification
            reply = answer(request["method"], request.get("params") or {})
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
