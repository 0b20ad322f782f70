"""Five official SDKs behind one interface, so that a situation is written once.

A `Session` keeps its history as an app would: with the SDK's own reply objects, sent back as they came.
"""

import json
from dataclasses import dataclass

import anthropic
import ollama
import openai
from google import genai
from google.genai import types

from tests.support.clients import WEATHER, openai_client

ERRORS = (openai.APIError, anthropic.APIError, ollama.ResponseError, genai.errors.APIError)
SPEC = WEATHER["function"]


@dataclass
class Said:
    text: str
    calls: list  # each a name and its arguments
    was_cut: bool
    ids: list


class Session:
    def __init__(self, proxy, stream, model="m"):
        self.proxy, self.stream, self.model = proxy, stream, model
        self.history = []

    def ask(self, question="Weather in Oslo?"):
        self.history.append({"role": "user", "content": question})
        return self.send()

    def answer(self, *results):
        """Each is a call's id and its result."""
        self.history += self.as_results(results)
        return self.send()


class Chat(Session):
    def send(self):
        completions = openai_client(self.proxy).chat.completions
        request = {"model": self.model, "messages": self.history, "tools": [WEATHER]}
        if self.stream:
            with completions.stream(**request, stream_options={"include_usage": True}) as events:
                events.until_done()
                reply = events.current_completion_snapshot
        else:
            reply = completions.create(**request)
        message, calls = reply.choices[0].message, reply.choices[0].message.tool_calls or []
        self.history.append(message)
        return Said(
            message.content or "",
            [(call.function.name, json.loads(call.function.arguments)) for call in calls],
            reply.choices[0].finish_reason == "length",
            [call.id for call in calls],
        )

    def as_results(self, results):
        return [{"role": "tool", "tool_call_id": call_id, "content": text} for call_id, text in results]


class Responses(Session):
    def send(self):
        reply = openai_client(self.proxy).responses.create(
            model=self.model, input=self.history, tools=[{"type": "function", **SPEC}], stream=self.stream
        )
        if self.stream:
            reply = list(reply)[-1].response
        if reply.error:
            raise openai.APIError(reply.error.message, None, body=None)
        self.history += reply.output
        calls = [item for item in reply.output if item.type == "function_call"]
        return Said(
            reply.output_text,
            [(call.name, json.loads(call.arguments)) for call in calls],
            reply.status == "incomplete",
            [call.call_id for call in calls],
        )

    def as_results(self, results):
        return [{"type": "function_call_output", "call_id": key, "output": text} for key, text in results]


class Messages(Session):
    def send(self):
        messages = anthropic.Anthropic(base_url=self.proxy.url, api_key="dummy", max_retries=0).messages
        tools = [{"name": SPEC["name"], "input_schema": SPEC["parameters"]}]
        request = {"model": self.model, "max_tokens": 999, "messages": self.history, "tools": tools}
        if self.stream:
            with messages.stream(**request) as events:
                reply = events.get_final_message()
        else:
            reply = messages.create(**request)
        self.history.append({"role": "assistant", "content": reply.content})
        calls = [block for block in reply.content if block.type == "tool_use"]
        return Said(
            "".join(block.text for block in reply.content if block.type == "text"),
            [(call.name, call.input) for call in calls],
            reply.stop_reason == "max_tokens",
            [call.id for call in calls],
        )

    def as_results(self, results):
        blocks = [{"type": "tool_result", "tool_use_id": key, "content": text} for key, text in results]
        return [{"role": "user", "content": blocks}]


class Ollama(Session):
    def send(self):
        client = ollama.Client(self.proxy.url, trust_env=False)
        reply = client.chat(self.model, self.history, tools=[WEATHER], stream=self.stream)
        lines = list(reply) if self.stream else [reply]
        calls = [call for line in lines for call in line.message.tool_calls or ()]
        text = "".join(line.message.content for line in lines)
        self.history.append(ollama.Message(role="assistant", content=text, tool_calls=calls))
        return Said(
            text,
            [(call.function.name, call.function.arguments) for call in calls],
            lines[-1].done_reason == "length",
            list(range(len(calls))),
        )

    def as_results(self, results):
        """This SDK has no ids, so an app must keep the order of the calls."""
        return [{"role": "tool", "tool_name": SPEC["name"], "content": text} for _, text in sorted(results)]


def gemini_client(proxy, **options):
    options = types.HttpOptions(base_url=proxy.url, client_args={"trust_env": False}, **options)
    return genai.Client(api_key="dummy", http_options=options)


class Gemini(Session):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self._client = gemini_client(self.proxy)
        config = {"tools": [{"function_declarations": [SPEC]}]}
        self._chat = self._client.chats.create(model=self.model, config=config)

    def ask(self, question="Weather in Oslo?"):
        return self._send(question)

    def answer(self, *results):
        responses = [{"id": key, "name": SPEC["name"], "response": {"output": text}} for key, text in results]
        return self._send([types.Part(function_response=response) for response in responses])

    def _send(self, message):
        chat = self._chat
        chunks = list(chat.send_message_stream(message)) if self.stream else [chat.send_message(message)]
        parts = [part for chunk in chunks for part in chunk.parts]
        calls = [part.function_call for part in parts if part.function_call]
        return Said(
            "".join(part.text or "" for part in parts if not part.thought),
            [(call.name, call.args) for call in calls],
            chunks[-1].candidates[0].finish_reason == "MAX_TOKENS",
            [call.id for call in calls],
        )


SESSIONS = {"chat": Chat, "responses": Responses, "messages": Messages, "ollama": Ollama, "gemini": Gemini}
