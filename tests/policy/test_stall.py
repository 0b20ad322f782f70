import pytest

from toolemu.core.request import Ask, PastResult, Prose, Tool, Turn
from toolemu.policy.stall import has_stalled


def asking(request="Is it cold in Oslo?", *later):
    return Ask([Turn("user", [Prose(request)]), *later], [Tool("get_weather")])


@pytest.mark.parametrize(
    "reply",
    [
        "I'll read the config first.",
        "The test fails on line 4. Now let me fix main.py:",
        "That path is wrong.\n\nI\u2019m going to search for it.\n",
        "The text was not found. To proceed, you should first read the file.",
        "You would call the `get_weather` function with the city. It gives the temperature.",
        "可以调用`get_weather`来查询。它会返回气温。",
        "Next, I need to run the tests.",
        "I don't have access to your files. They may be anywhere.",
        "I don't have access to your logs. If you paste them here, I can help.",
        "我无法访问您的文件，请把内容粘贴过来。",
        "As a language model, I cannot execute commands.",
        "好的，我来查看一下这个文件。",
        "找到问题了。接下来修改配置：",
        "抱歉，我无法访问本地文件。",
    ],
)
def test_a_reply_that_stops_short(reply):
    assert has_stalled(reply, asking())


@pytest.mark.parametrize(
    "reply",
    [
        "I have updated the file. Let me know if you need more.",
        "Let me check. The port is 8140.",
        "You can use `curl` for that.",
        "Shall I call `get_weather`?",
        "I can use `get_weather` if you give me the city.",
        "I'll keep that in mind.",
        "I'll use tabs from now on.",
        "Which branch is it? I'll check it out.",
        "Once you approve, I'll delete the folder.",
        "This drops the table, so I need your confirmation. Then I will run it.",
        "Reply yes and I'll delete them.",
        "I can't run that, as it would be dangerous.",
        "I won't write malware. I'll write a scanner instead.",
        "I don't have access to it. Could you paste the log?",
        "I don't have access to that folder. Please grant it.",
        "Please check the list. Then I will delete them.",
        "我已经修改了配置。",
        "我先查看了日志，没有错误。",
        "确认后我会删除这些文件。",
        "需要我来运行测试吗",
        "我不能执行这个命令，因为它很危险。",
        "",
    ],
)
def test_an_answer_a_question_or_a_refusal_is_left_alone(reply):
    assert not has_stalled(reply, asking())


EXPLANATION = "You can use `get_weather` for that. It takes a city."


@pytest.mark.parametrize(
    "request_text", ["How would you find the weather?", "List your tools.", "Don't run it yet.", "如何查天气"]
)
def test_an_explanation_that_was_asked_for_is_no_stall(request_text):
    assert not has_stalled(EXPLANATION, asking(request_text))


def test_only_the_first_answer_to_a_request_stalls_by_explaining():
    spoken = Turn("assistant", [Prose("One moment.")])
    result = Turn("user", [PastResult("1", "get_weather", "cold")])
    assert not has_stalled(EXPLANATION, asking("Is it cold?", spoken, result))
    again = Turn("user", [Prose("And in Rome?")])
    assert has_stalled(EXPLANATION, asking("Explain the weather.", spoken, result, spoken, again))
