"""The client APIs. Each package reads and writes one API's requests and replies, and decides nothing."""

from toolemu.apis.base import Api
from toolemu.apis.chat import CHAT
from toolemu.apis.messages import MESSAGES
from toolemu.apis.ollama import OLLAMA
from toolemu.apis.responses import RESPONSES

__all__ = ["APIS", "CHAT", "COUNT_TOKENS", "MESSAGES", "OLLAMA", "RESPONSES", "api_at"]

APIS = {api.name: api for api in (CHAT, RESPONSES, MESSAGES, OLLAMA)}
COUNT_TOKENS = "/count_tokens"


def api_at(path: str) -> Api | None:
    if path.endswith(MESSAGES.suffix + COUNT_TOKENS):
        return MESSAGES
    return next((api for api in APIS.values() if path.endswith(api.suffix)), None)
