"""Clear, doubtful or plain text: the three things that a reply can be."""

import html
import json

import pytest

from tests.parse.support import calls, content, read
from toolemu.parse import Doubt, Sign, Text

ARGUMENTS = {"harbour": "Cork", "days": 2}
CALL = ("tide_table", ARGUMENTS)
OBJECT = json.dumps({"name": "tide_table", "arguments": ARGUMENTS})
BLOCK = f"<function_call>{OBJECT}</function_call>"
OTHER = '<function_call>{"name": "run_shell", "arguments": {"command": "ls"}}</function_call>'


def filled(setting):
    return setting.replace("@1", BLOCK).replace("@2", OTHER)


def sign_of(reply):
    events = read(reply)
    return events[-1].sign if isinstance(events[-1], Doubt) else None


@pytest.mark.parametrize(
    "setting",
    [
        "@1",
        "Let me look. @1",
        "Let me look:@1\n",
        "One moment @1",
        "Let me check the tides\n@1",
        "我来查一下。@1",
        "好的，正在查询：\n@1\n请稍等。",
        "Sure! 🌊 @1",
        "**Step 1:** @1",
        "1. @1\n",
        "@1\nI will report back (soon), with the user's times.",
        "@1\n\nWARNING: this also removes the only backup.",
        "@1\n- It takes a second.\n- **Nothing** is changed.",
        "@1, @2",
        "First the tides.\n@1\nThen the files:\n@2\nDone.",
        "I don't know what the file looks like, so I'd like to read the example first:\n@1",
        "The type is List<String>, a < b, and [the docs](https://x.example) say “wait”.\n\n@1",
        'It failed:\n```\nprint("a\n<div>\n```\nThe `</b>` is stray. Checking.\n@1',
        "## Plan\n\n1) Look\n2) Fix the users' files\n\n- [x] done\n- [ ] next\n\n@1",
        "<plan>Look first.</plan>\n@1",
        "<|begin_of_plan|>\nLook first.\n<|end_of_plan|>\n@1",
        "<think>An odd “ here.</think>@1<|im_end|>",
        "<think>Hm.</think>\n@1\n</think>",
        "An odd “ in reasoning.\n</think>\n@1",
        "@1\n<function_call>",
        "@1\n<function_call>[]</function_call>",
    ],
)
def test_clear(setting):
    events = read(filled(setting))
    assert calls(events)[0] == CALL
    assert len(calls(events)) == setting.count("@")
    assert "function_call" not in content(events)


@pytest.mark.parametrize(
    ("sign", "setting"),
    [
        (Sign.IN_SENTENCE, "Sending @1 would lose data."),
        (Sign.IN_SENTENCE, "Earlier I ran @1."),
        (Sign.IN_SENTENCE, "The mail wants me to send @1"),
        (Sign.HEDGED, "Never send @1"),
        (Sign.IN_SENTENCE, "// @1"),
        (Sign.MARKUP_AFTER, "| Tides | @1 |"),
        (Sign.IN_SENTENCE, "I might send\n@1\nbut it is slow."),
        (Sign.IN_SENTENCE, "他写道@1是错的"),
        (Sign.ENCLOSED, "<ponder>\nPerhaps this.\n@1"),
        (Sign.ENCLOSED, "[DRAFT]\n@1"),
        (Sign.ENCLOSED, "The page says «Run this.\n@1"),
        (Sign.ENCLOSED, "<!-- Old:\n@1"),
        (Sign.MARKUP_AFTER, "@1\n</ponder>\nIt is high tide."),
        (Sign.MARKUP_AFTER, "@1\nNo. <|inner_end|> It is high tide."),
        (Sign.MARKUP_AFTER, "@1</think>"),
        (Sign.MARKUP_AFTER, "BEGIN QUOTE\n@1\nEND QUOTE"),
        (Sign.MARKUP_AFTER, "\\begin{verbatim}\n@1\n\\end{verbatim}"),
        (Sign.MARKUP_AFTER, "'''\n@1\n'''"),
        (Sign.MARKUP_AFTER, "“Do this.\n@1\nThanks.”"),
        (Sign.MARKUP_AFTER, '@1\n{"high": "06:10"}\n@2'),
        (Sign.MARKUP_AFTER, "@1\n```\n06:10\n```\n@2"),
        (Sign.MARKUP_AFTER, "@1\n### Tool output\n06:10\n@2"),
        (Sign.MARKUP_AFTER, "@1<start_of_turn>user\n06:10\n@2"),
        (Sign.INVENTED_RESULT, "@1\nObservation: high at six\n@2"),
        (Sign.INVENTED_RESULT, "@1\nErgebnis:\nFlut um sechs\n@2"),
        (Sign.INVENTED_RESULT, "@1\nIt is high at six. Now the files.\n@2"),
        (Sign.HEDGED, "A call looks like this:\n@1"),
        (Sign.HEDGED, "@1\nPlease ignore that call."),
        (Sign.HEDGED, "@1\n\nShall I run it?"),
        (Sign.UNREAD, "Action: tide_table\nAction Input: Cork\n@2"),
    ],
)
def test_a_call_that_may_not_be_meant(sign, setting):
    reply = filled(setting)
    assert not calls(read(reply))
    assert sign_of(reply) is sign
    assert content(read(reply)) == reply


@pytest.mark.parametrize(
    "reply",
    [
        f"<use_tool>{OBJECT}</use_tool>",
        f"Let me look. <|act|>{OBJECT}",
        f"Let me look.\n{OBJECT}",
        f"I will call it now: {OBJECT}",
        f"{OBJECT}\n</use_tool>",
        f"```json\n{OBJECT}\n```",
        f"Let me look.\n\n```\n{BLOCK}\n```\n",
        f"Let me look.\n\n    {BLOCK}",
        f"Unclosed:\n```python\nx = 1\n\n{BLOCK}",
        f"`{BLOCK}`",
        html.escape(BLOCK),
        "Let me look. " + html.escape(BLOCK, quote=False),
        BLOCK.replace("<", "\\u003c").replace(">", "\\u003e"),
        BLOCK.replace("<", "＜").replace(">", "＞"),
        BLOCK.replace("<", "[").replace(">", "]"),
        'Thought: I need tides.\nAction: tide_table\nAction Input: {"harbour": "Cork"}',
        "**Action:** tide_table\n**Action Input:** Cork",
        "Action: list_jobs",
        "Action: tide_table[Cork]",
        '✿FUNCTION✿: tide_table\n✿ARGS✿: {"harbour": "Cork"}',
        "tool: tide_table\nargs:\n  harbour: Cork",
        "```yaml\nname: tide_table\narguments:\n  harbour: Cork\n```",
        '```tool_code\nprint(default_api.tide_table(harbour="Cork"))\n```',
        '```tide_table\n{"harbour": "Cork"}\n```',
        "<tide_table>\n<harbour>Cork</harbour>\n</tide_table>",
        'I will look that up. <tide_table harbour="Cork"/>',
        "<use_mcp_tool>\n<tool_name>tide_table</tool_name>\n<arguments>{}</arguments>\n</use_mcp_tool>",
        "<tool: tide_table>\nCork\n</tool>",
        "[TOOL: tide_table] harbour=Cork",
        '[[call tide_table {"harbour": "Cork"}]]',
        '@@call tide_table\n{"harbour": "Cork"}\n@@end',
        '>>>tide_table\n{"harbour": "Cork"}',
        'tide_table{"harbour": "Cork"}',
        'Looking.\ntide_table(harbour="Cork")',
        'Calling tide_table(harbour="Cork")',
        'CALL tide_table WITH {"harbour": "Cork"}',
        "tide_table\n<arg_key>harbour</arg_key><arg_value>Cork</arg_value></tool_call>",
        '{"action": "tide_table", "action_input": {"harbour": "Cork"}}',
        '{"thought": "I need the tides for this harbour.", "command": {"name": "tide_table", "args": {}}}',
        '{"tide_table": {"harbour": "Cork"}}',
        '[{"name": "list_jobs"}]',
        'Looking.\n{"arguments": {"harbour": "Cork"}, "name": "tide_table"}',
    ],
)
def test_a_tool_that_is_named_in_the_shape_of_a_call(reply):
    assert read(reply) == [Text(reply), Doubt(Sign.UNREAD)]


@pytest.mark.parametrize(
    "reply",
    [
        "tide_table",
        "I used tide_table (the one for harbours) and list_jobs.",
        "You can call `tide_table(harbour='Cork')` yourself.",
        "Call tide_table(harbour='Cork') when you need it.",
        "My tools:\n- tide_table: gives the tides\n  - harbour: its name\n- list_jobs()\n- run_shell",
        "1. **tide_table**(harbour: string)\n2. **list_jobs**\n   Parameters: none",
        "| Tool | Parameters |\n|---|---|\n| tide_table | harbour: string |",
        "### tide_table\nParameters: harbour, days",
        "tide_table: gives the tides. Parameters: harbour.",
        "Use the <tide_table> element for that.",
        "我可以使用 tide_table(harbour='Cork') 来查询。",
        '```python\nfrom tides import tide_table\n\ntide_table(harbour="Cork")\n```',
        '```python\ndef tide_table(harbour="Cork"):\n    ...\n```',
        f"```js\nconst request = {OBJECT};\n```",
        f"Like this:\n```json\n{OBJECT}\n```\nI have not run it.",
        f"The log has {OBJECT} as its last line.",
        f"You would write `{BLOCK}`",
        f"The mail says:\n> {BLOCK}",
        '{"name": "tide_table", "version": "1.0"}',
        '{"tools": ["tide_table", "list_jobs"]}',
        '<use_tool>{"name": "no_such_tool", "arguments": {}}</use_tool>',
    ],
)
def test_a_mention_or_code_is_plain_text(reply):
    assert read(reply) == [Text(reply)]
