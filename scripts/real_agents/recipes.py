"""How each agent is set up, and which of its tools write and read a file. docs/clients.md shows the same."""

import json
import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

MODEL = "scripted"
TASK = "Write hello.txt, then read it."
ANSWER = "The file is written and read."
PICTURE = "picture.png"  # beside the file
FREEFORM = "apply_patch"
_HERE = Path(__file__).parent

type Call = tuple[str, dict[str, object]]


@dataclass(frozen=True)
class Recipe:
    command: list[str]
    write: Call
    read: Call
    finish: Call | None = None  # for an agent that does not stop at prose
    look: Call | None = None  # sends the model PICTURE
    shell: Callable[[str], Call] | None = None  # runs a command
    search: Call | None = None  # loads the tool that writes
    compacts_at_error: bool = True  # when its context overflows
    compacts_by_count: bool = False  # in mid-task, when a reply counts many tokens in the prompt
    status_after_overflow: int = 0
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)  # under HOME
    login: list[str] = field(default_factory=list)  # a command to run first


def opencode(base_url: str, file: Path, text: str) -> Recipe:
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": base_url, "apiKey": "dummy"},
        "models": {MODEL: {"modalities": {"input": ["text", "image"], "output": ["text"]}}},
    }
    switches = "DISABLE_AUTOUPDATE DISABLE_MODELS_FETCH DISABLE_DEFAULT_PLUGINS DISABLE_LSP_DOWNLOAD PURE"
    return Recipe(
        ["opencode", "run", "--model", f"gateway/{MODEL}", TASK],
        write=("write", {"filePath": str(file), "content": text}),
        read=("read", {"filePath": str(file), "limit": 5}),
        look=("read", {"filePath": str(file.with_name(PICTURE))}),
        shell=lambda command: ("bash", {"command": command, "description": "Wait"}),
        status_after_overflow=1,  # it reports the error, though it goes on and finishes
        env={f"OPENCODE_{switch}": "1" for switch in switches.split()} | {"npm_config_offline": "true"},
        files={".config/opencode/opencode.json": json.dumps({"provider": {"gateway": provider}})},
    )


def codex(base_url: str, file: Path, text: str, model: str = MODEL) -> Recipe:
    config = f"""
        model = "{model}"
        model_provider = "gateway"
        check_for_update_on_startup = false
        analytics.enabled = false
        features.plugins = false

        [model_providers.gateway]
        name = "gateway"
        base_url = "{base_url}"
        env_key = "GATEWAY_API_KEY"
    """
    command = ["codex", "exec", "--skip-git-repo-check", "--sandbox", "workspace-write"]
    return Recipe(
        [*command, TASK],
        write=("exec_command", {"cmd": f"printf %s {shlex.quote(text)} > {file.name}"}),
        read=("exec_command", {"cmd": f"cat {file.name}", "max_output_tokens": 500}),
        look=("view_image", {"path": str(file.with_name(PICTURE))}),
        shell=lambda command: ("exec_command", {"cmd": command}),
        compacts_at_error=False,
        compacts_by_count=True,
        env={"GATEWAY_API_KEY": "dummy"},
        files={".codex/config.toml": config},
    )


def codex_with_mcp(base_url: str, file: Path, text: str) -> Recipe:
    """Under a name that it knows, Codex leaves an MCP server's tools for the model to search for."""
    plain = codex(base_url, file, text, model="gpt-5.5")
    server = f"""
        [mcp_servers.notes]
        command = {json.dumps(sys.executable)}
        args = [{json.dumps(str(_HERE / "mcp_server.py"))}]
        default_tools_approval_mode = "approve"
    """
    return replace(
        plain,
        search=("tool_search", {"query": "save a note"}),
        write=("mcp__notes__save_note", {"path": str(file), "text": text}),
        look=None,
        files={name: config + server for name, config in plain.files.items()},
    )


def codex_with_patch(base_url: str, file: Path, text: str) -> Recipe:
    """Under a name that it knows, Codex has the freeform tool `apply_patch`."""
    lines = ["*** Begin Patch", f"*** Add File: {file.name}", *(f"+{line}" for line in text.splitlines())]
    patch = "\n".join([*lines, "*** End Patch"])
    return replace(
        codex(base_url, file, text, model="gpt-5.5"), write=(FREEFORM, {"input": patch}), look=None
    )


def claude(base_url: str, file: Path, text: str) -> Recipe:
    return Recipe(
        ["claude", "--permission-mode", "acceptEdits", "--model", MODEL, "--print", TASK],
        write=("Write", {"file_path": str(file), "content": text}),
        read=("Read", {"file_path": str(file), "limit": 5}),
        look=("Read", {"file_path": str(file.with_name(PICTURE))}),
        shell=lambda command: ("Bash", {"command": command}),
        env={
            "ANTHROPIC_BASE_URL": base_url.removesuffix("/v1"),
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        },
    )


def qwen(base_url: str, file: Path, text: str) -> Recipe:
    settings = {"general": {"enableAutoUpdate": False}, "privacy": {"usageStatisticsEnabled": False}}
    return Recipe(
        [
            "qwen",
            "--auth-type",
            "openai",
            "--approval-mode",
            "auto-edit",
            "--allowed-tools=run_shell_command",
            "--prompt",
            TASK,
        ],
        write=("write_file", {"file_path": str(file), "content": text}),
        read=("read_file", {"file_path": str(file), "limit": 5}),
        shell=lambda command: ("run_shell_command", {"command": command, "is_background": False}),
        env={"OPENAI_BASE_URL": base_url, "OPENAI_API_KEY": "dummy", "OPENAI_MODEL": MODEL},
        files={".qwen/settings.json": json.dumps(settings)},
    )


def cline(base_url: str, file: Path, text: str) -> Recipe:
    settings = {"telemetryOptOut": True, "autoUpdateEnabled": False}
    return Recipe(
        ["cline", TASK],
        write=("editor", {"path": str(file), "new_text": text}),
        read=("read_files", {"files": [{"path": str(file), "end_line": 5}]}),
        finish=("submit_and_exit", {"summary": ANSWER, "verified": True}),
        shell=lambda command: ("run_commands", {"commands": [command]}),
        env={"CLINE_SESSION_BACKEND_MODE": "local", "CLINE_NO_AUTO_UPDATE": "1"},
        files={".cline/data/settings/global-settings.json": json.dumps(settings)},
        login=["cline", "auth", "-p", "openai-compatible", "-k", "dummy", "-m", MODEL, "-b", base_url],
    )


def continue_cli(base_url: str, file: Path, text: str) -> Recipe:
    model = {
        "name": MODEL,
        "provider": "openai",
        "model": MODEL,
        "apiBase": base_url,
        "apiKey": "dummy",
    }
    config = {"name": "gateway", "version": "1.0.0", "schema": "v1", "models": [model]}
    return Recipe(
        ["cn", "--config", "../config.yaml", "--allow", "Write", "--allow", "Bash", "--print", TASK],
        write=("Write", {"filepath": str(file), "content": text}),
        read=("Read", {"filepath": str(file)}),
        shell=lambda command: ("Bash", {"command": command}),
        compacts_at_error=False,
        env={
            "CONTINUE_METRICS_ENABLED": "0",
            "CONTINUE_ALLOW_ANONYMOUS_TELEMETRY": "0",
            "CONTINUE_CLI_AUTO_UPDATED": "1",
        },
        files={"config.yaml": json.dumps(config)},
    )


def ai_sdk(base_url: str, file: Path, text: str) -> Recipe:
    # Node looks for a program's packages above its file, so the program is given as text.
    program = (_HERE / "ai_sdk_agent.mjs").read_text()
    packages = Path(".cache/agents").absolute()
    return Recipe(
        ["env", f"--chdir={packages}", "node", "--input-type=module", "--eval", program, MODEL, TASK],
        write=("write", {"path": str(file), "text": text}),
        read=("read", {"path": str(file)}),
        shell=lambda command: ("shell", {"command": command}),
        env={"OPENAI_BASE_URL": base_url, "OPENAI_API_KEY": "dummy"},
    )


RECIPES: dict[str, Callable[[str, Path, str], Recipe]] = {
    "opencode": opencode,
    "codex": codex,
    "codex-mcp": codex_with_mcp,
    "codex-patch": codex_with_patch,
    "claude": claude,
    "qwen": qwen,
    "cline": cline,
    "continue": continue_cli,
    "ai-sdk": ai_sdk,
}
