"""The model under test."""

from dataclasses import dataclass

from toolemu.core.jsonio import Json
from toolemu.lab.client import Endpoint, Reply


@dataclass(frozen=True, slots=True)
class Finding:
    verdict: str
    detail: str = ""


@dataclass(frozen=True, slots=True)
class Subject:
    endpoint: Endpoint
    fields: Json  # of every request. No temperature: some models refuse all but their own.

    def ask(self, prompt: str, *, system: str = "", **fields: object) -> Reply:
        messages = [{"role": "system", "content": system}] if system else []
        messages.append({"role": "user", "content": prompt})
        return self.endpoint.chat_patiently({**self.fields, **fields, "messages": messages})
