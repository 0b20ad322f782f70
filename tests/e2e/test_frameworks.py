"""Frameworks that raise or return nothing on prose, against a gateway whose first reply is prose."""

import asyncio

import agents
import openai
import pydantic
import pydantic_ai
import pytest
from langchain_openai import ChatOpenAI
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

from tests.support.replies import block

PROSE = "It is four degrees in Oslo."


class Report(pydantic.BaseModel):
    degrees: int


@pytest.fixture
def url(proxy_with, upstream):
    upstream.chat_only = True
    return f"{proxy_with().url}/frameworks/v1"


@pytest.mark.parametrize("kind", [OpenAIChatModel, OpenAIResponsesModel])
def test_pydantic_ai_with_an_output_type(url, upstream, stream, kind):
    upstream.say(PROSE, block("final_result", degrees=4))
    provider = OpenAIProvider(openai_client=openai.AsyncOpenAI(base_url=url, api_key="dummy"))
    agent = pydantic_ai.Agent(kind("m", provider=provider), output_type=Report, retries=0)

    async def run():
        if not stream:
            return (await agent.run("Oslo?")).output
        async with agent.run_stream("Oslo?") as result:
            return await result.get_output()

    assert asyncio.run(run()) == Report(degrees=4)


@pytest.mark.parametrize(
    ("method", "second"),
    [("function_calling", block("Report", degrees=4)), ("json_schema", '{"degrees": 4}')],
)
def test_langchain_with_structured_output(url, upstream, stream, method, second):
    upstream.say(PROSE, second)
    model = ChatOpenAI(model="m", base_url=url, api_key="dummy").with_structured_output(Report, method=method)
    assert (list(model.stream("Oslo?"))[-1] if stream else model.invoke("Oslo?")) == Report(degrees=4)


@pytest.mark.parametrize("kind", ["OpenAIChatCompletionsModel", "OpenAIResponsesModel"])
def test_openai_agents_with_an_output_type_and_tools(url, upstream, stream, kind):
    asked = []

    @agents.function_tool
    def weather(city: str) -> str:
        asked.append(city)
        return "4 degrees"

    upstream.say(PROSE, f"Let me look. {block('weather', city='Oslo')}", PROSE, '{"degrees": 4}')
    agents.set_tracing_disabled(True)
    model = getattr(agents, kind)("m", openai.AsyncOpenAI(base_url=url, api_key="dummy"))
    agent = agents.Agent("forecaster", model=model, tools=[weather], output_type=Report)

    async def run():
        if not stream:
            return (await agents.Runner.run(agent, "Oslo?")).final_output
        result = agents.Runner.run_streamed(agent, "Oslo?")
        async for _ in result.stream_events():
            pass
        return result.final_output

    assert (asyncio.run(run()), asked) == (Report(degrees=4), ["Oslo"])
