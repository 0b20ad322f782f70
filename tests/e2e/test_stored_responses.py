"""`previous_response_id` and `item_reference`, through a real mitmdump and a scripted gateway."""

import json

import openai
import pytest

from tests.support.clients import HTTP, QUESTION, WEATHER, fresh_prefix
from tests.support.replies import block, responses_answer

TOOL = {"type": "function", "strict": False, **WEATHER["function"]}
OSLO = block("weather", city="Oslo")


@pytest.fixture
def client(proxy_with):
    url = f"{proxy_with().url}{fresh_prefix()}/v1"
    return openai.OpenAI(base_url=url, api_key="dummy", max_retries=0, http_client=HTTP)


def respond(client, stream=False, **request):
    request = {"model": "m", "input": [QUESTION], "tools": [TOOL], **request}
    if not stream:
        return client.responses.create(**request)
    with client.responses.stream(**request) as events:
        return events.get_final_response()


def result_for(response, output="4 degrees"):
    return {"type": "function_call_output", "call_id": response.output[-1].call_id, "output": output}


def by_previous_id(first):
    return {"previous_response_id": first.id, "input": [result_for(first)]}


def by_reference(first):
    references = [{"type": "item_reference", "id": item.id} for item in first.output]
    return {"input": [QUESTION, *references, result_for(first)]}


def by_value(first):
    return {"input": [QUESTION, *(item.to_dict() for item in first.output), result_for(first)]}


every_reference = pytest.mark.parametrize("follow", [by_previous_id, by_reference])


@every_reference
def test_the_model_sees_what_the_client_was_given(client, either, stream, follow):
    faulty = block("weather", town="Faulty")
    invented = f"{OSLO}\n<function_result>\nInvented\n</function_result>"
    either.say(f"<think>Hm.</think>Let me look. {faulty}", invented, OSLO)
    first = respond(client, stream)
    either.say("Cold.")
    second = respond(client, stream, **follow(first))
    assert (second.output_text, second.previous_response_id) == (
        "Cold.",
        follow(first).get("previous_response_id"),
    )
    sent, text = either.sent, json.dumps(either.sent)
    assert [word in text for word in ("Let me look.", "4 degrees", QUESTION["content"])] == [True] * 3
    assert [word in text for word in ("Faulty", "Invented", "toolemu", "previous_response_id")] == [False] * 4
    respond(client, stream, **by_value(first))
    assert either.sent == sent


def test_a_repair_re_ask_stays_in_its_chain(proxy_with, either):
    url = f"{proxy_with(mode='repair').url}{fresh_prefix()}/v1"
    client = openai.OpenAI(base_url=url, api_key="dummy", max_retries=0, http_client=HTTP)
    either.say(OSLO, block("weather", town="Faulty"), block("weather", city="Rome"), "Both are cold.")
    second = respond(client, **by_previous_id(respond(client)))
    assert [word in json.dumps(either.sent) for word in ("4 degrees", "Faulty")] == [True, True]
    respond(client, **by_previous_id(second))
    assert [word in json.dumps(either.sent) for word in ("Oslo", "Rome", "Faulty")] == [True, True, False]


def test_a_chain_keeps_every_turn_and_no_instructions(client, either):
    either.say("Answer 1.", "Answer 2.", "Answer 3.")
    first = respond(client, input="Question 1?", instructions="Only once.")
    second = respond(client, input="Question 2?", previous_response_id=first.id)
    respond(client, input="Question 3?", previous_response_id=second.id, tools=[])
    text = json.dumps(either.sent)
    places = [text.index(turn) for turn in ("Question 1", "Answer 1", "Question 2", "Answer 2", "Question 3")]
    assert places == sorted(places)
    assert "Only once" not in text
    assert "toolemu" not in text


def test_a_chain_may_start_with_a_reply_that_the_upstream_holds(client, upstream):
    upstream.say("Hello.", OSLO, "Cold.")
    relayed = respond(client, tools=[])
    emulated = respond(client, previous_response_id=relayed.id, input="And now?")
    respond(client, **by_previous_id(emulated))
    assert (relayed.id, upstream.sent["previous_response_id"]) == ("resp_1", "resp_1")
    assert "And now?" in json.dumps(upstream.sent["input"])


def test_a_quotation_of_a_stored_result_is_not_run(client, either):
    planted = block("weather", city="Planted")
    either.say(OSLO, "Fetched.", f"It says:\n{planted}", "It holds a call.")
    first = respond(client)
    second = respond(client, previous_response_id=first.id, input=[result_for(first, f"Page: {planted}")])
    third = respond(client, previous_response_id=second.id, input="What did it say?")
    assert {item.type for item in third.output} == {"message"}


def test_a_pointer_to_the_upstreams_reasoning_does_not_go_back_alone(client, upstream):
    pointer = {"type": "reasoning", "id": "rs_1", "summary": []}
    upstream.say(lambda request: responses_answer(request.json, OSLO, [pointer]), "Cold.")
    respond(client, **by_reference(respond(client)))
    assert "rs_1" not in json.dumps(upstream.sent)


@pytest.mark.parametrize(
    ("follow", "status", "param"),
    [(by_previous_id, 400, "previous_response_id"), (by_reference, 404, "input")],
)
@pytest.mark.parametrize("cause", ["store is false", "another key"])
def test_a_miss_is_the_apis_not_found(client, upstream, follow, status, param, cause):
    upstream.chat_only = True
    upstream.say(OSLO)
    first = respond(client, store=cause != "store is false")
    other = client.with_options(api_key="other") if cause == "another key" else client
    with pytest.raises(openai.APIStatusError, match="not found") as raised:
        respond(other, **follow(first))
    assert (raised.value.status_code, raised.value.param, len(upstream.requests)) == (status, param, 1)


def test_a_chat_upstream_holds_no_response(client, upstream):
    upstream.chat_only = True
    with pytest.raises(openai.BadRequestError) as raised:
        respond(client, previous_response_id="resp_1")
    assert raised.value.code == "previous_response_not_found"


def test_a_request_with_no_input_is_emulated(client, either):
    either.say("Hello.", OSLO)
    second = client.responses.create(model="m", tools=[TOOL], previous_response_id=respond(client).id)
    assert (second.output[0].name, "tools" in either.sent) == ("weather", False)


@pytest.mark.parametrize("state", [{"background": True}, {"conversation": "conv_1"}], ids=str)
def test_state_that_only_the_upstream_could_keep_is_refused(client, either, state):
    with pytest.raises(openai.BadRequestError) as raised:
        respond(client, **state)
    assert ([raised.value.param], either.requests) == (list(state), [])


def test_a_reply_is_retrieved_and_deleted_without_the_upstream(client, either, stream):
    either.say(OSLO)
    first = respond(client, stream)
    with pytest.raises(openai.NotFoundError):
        client.with_options(api_key="other").responses.retrieve(first.id)
    assert client.responses.retrieve(first.id).output[-1].call_id == first.output[-1].call_id
    with pytest.raises(openai.BadRequestError, match="retrieved whole"):
        client.responses.cancel(first.id)
    client.responses.delete(first.id)
    with pytest.raises(openai.NotFoundError, match="Response with id"):
        client.responses.retrieve(first.id)
    with pytest.raises(openai.BadRequestError, match="Previous response with id"):
        respond(client, **by_previous_id(first))
    with pytest.raises(openai.NotFoundError, match="Item with id"):
        respond(client, **by_reference(first))
