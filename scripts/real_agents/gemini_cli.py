"""The recipe for Gemini CLI."""

import json
from pathlib import Path

from scripts.real_agents.recipes import MODEL, PICTURE, TASK, Recipe

_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
}


def gemini(base_url: str, file: Path, text: str) -> Recipe:
    return Recipe(
        ["gemini", "--skip-trust", "--approval-mode", "yolo", "--model", MODEL, "--prompt", TASK],
        write=("write_file", {"file_path": str(file), "content": text}),
        read=("read_file", {"file_path": str(file), "end_line": 5}),
        look=("read_file", {"file_path": str(file.with_name(PICTURE))}),
        shell=lambda command: ("run_shell_command", {"command": command}),
        compacts_at_error=False,
        env={"GOOGLE_GEMINI_BASE_URL": base_url.removesuffix("/v1"), "GEMINI_API_KEY": "dummy"},
        files={".gemini/settings.json": json.dumps(_SETTINGS)},
    )
