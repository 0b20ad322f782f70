"""The client APIs. Each package reads and writes one API's requests and replies, and decides nothing."""

from toolemu import wire
from toolemu.apis.base import Address, Api
from toolemu.apis.chat import CHAT
from toolemu.apis.gemini import GEMINI
from toolemu.apis.messages import MESSAGES
from toolemu.apis.ollama import OLLAMA
from toolemu.apis.responses import RESPONSES

__all__ = ["APIS", "CHAT", "GEMINI", "MESSAGES", "OLLAMA", "RESPONSES", "address_of", "api_at"]

APIS = {api.name: api for api in (CHAT, RESPONSES, MESSAGES, OLLAMA, GEMINI)}


def api_at(path: str) -> Api | None:
    return next((api for api in APIS.values() if api.address(path)), None)


def address_of(target: str) -> Address:
    """In whichever API it is. A path of none is all base."""
    addresses = (api.address(target) for api in APIS.values())
    return next(filter(None, addresses), None) or Address(wire.path_of(target))
