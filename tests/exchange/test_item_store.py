"""The bounds of the store of Responses."""

from tests.support.offline import OfflineProxy
from tests.support.replies import text_answer
from tests.support.requests import request_in
from toolemu.exchange.item_store import ItemStore

LIMIT = 100_000


def item(number):
    return f"{number:09}" * 1000


def test_the_longest_unused_list_makes_room():
    store = ItemStore()
    store.keep("scope", "used", [item(0)], 0, LIMIT)
    for number in range(1, 50):
        store.keep("scope", f"list {number}", [item(number)], number, LIMIT)
        assert store.recall("scope", "used", number)
        assert store.size <= LIMIT
    assert store.recall("scope", "list 1", 50) is None
    assert store.recall("scope", "list 49", 50) == [b'"%s"' % item(49).encode()]


def test_a_history_is_held_once_however_many_turns_repeat_it():
    store = ItemStore()
    for turn in range(1, 9):
        store.keep("scope", f"turn {turn}", list(map(item, range(turn))), 0, LIMIT)
    assert [len(store.recall("scope", f"turn {turn}", 0)) for turn in range(1, 9)] == list(range(1, 9))


def test_a_list_that_cannot_fit_pushes_nothing_out():
    store = ItemStore()
    store.keep("scope", "small", [item(0)], 0, LIMIT)
    store.keep("scope", "huge", list(map(item, range(20))), 0, LIMIT)
    assert (store.recall("scope", "huge", 0), len(store.recall("scope", "small", 0))) == (None, 1)


def test_a_list_never_comes_back_with_a_gap():
    store = ItemStore()
    store.keep("scope", "first", list(map(item, range(10))), 0, LIMIT)
    store.keep("scope", "second", [item(10)], 0, LIMIT)
    assert store.recall("scope", "first", 0) is None


def proxy_with_a_reply(text="Hello.", **settings):
    proxy = OfflineProxy(lambda request: text_answer(request, text), mode="emulate", **settings)
    return proxy, proxy.post(*request_in("responses", False)).json


def test_age_counts_from_the_last_use():
    proxy, first = proxy_with_a_reply(store_ttl=100)
    statuses = []
    for seconds in (90, 90, 110):
        proxy.now += seconds
        statuses.append(proxy.post(*request_in("responses", False, previous_response_id=first["id"])).status)
    assert (statuses, proxy.knowledge.items.size) == ([200, 200, 400], 0)


def test_store_false_stores_nothing():
    proxy = OfflineProxy(lambda request: text_answer(request, "Hello."), mode="emulate")
    assert proxy.post(*request_in("responses", False, store=False)).status == 200
    assert proxy.knowledge.items.size == 0


def test_references_cannot_grow_a_request_past_its_limit():
    proxy, first = proxy_with_a_reply("Hello. " * 1000, max_request_bytes=LIMIT)
    references = [{"id": first["output"][0]["id"]}] * 20
    assert proxy.post(*request_in("responses", False, input=references)).status == 413
