"""Sound calls, in tags and quotation marks that nothing has been told of."""

import json
import string

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.parse.samples import SAMPLES
from tests.support.clients import REQUEST
from tests.support.offline import run
from toolemu.lab.gateway import chat_answer

CALL = ("weather", {"city": "Cork", "days": 2})


def delivered(reply):
    """From a model that writes the same however often it is asked."""
    result = run("/v1/chat/completions", REQUEST, lambda request: chat_answer(request.json, reply))
    return json.loads(result.body)["choices"][0]["message"].get("tool_calls", [])


def test_the_same_call_is_delivered_when_nothing_is_around_it():
    assert len(delivered(SAMPLES[0].render(*CALL))) == 1


words = st.text(string.ascii_letters + "_", min_size=2, max_size=10).map(lambda word: f"x{word}")
TAGS = [
    *"<@> </@>|<@:x> </@:x>|<｜@｜> <｜/@｜>|◁@▷ ◁/@▷|[@] [/@]|[[@]] [[/@]]|{{@}} {{/@}}|⟦@⟧ ⟦/@⟧".split("|"),
    *(
        "<|@|> <|/@|>",
        "<|@_start|> <|@_end|>",
        "<|@> <@|>",
        "<<@>> <</@>>",
        "【@】 【/@】",
        "&lt;@&gt; &lt;/@&gt;",
    ),
    *(
        "{%@%} {%end@%}",
        "\\begin{@} \\end{@}",
        ":::@ :::",
        "===@=== ===/@===",
        "<<<@ @>>>",
        "#+BEGIN_@ #+END_@",
    ),
]
QUOTES = ["“ ”", "‘ ’", "„ “", "« »", "» «", "‹ ›", "「 」", "『 』", "《 》", '" "', "' '", "( )", "（ ）"]
FENCES = ['""" """', "''' '''", "/* */", "<!-- -->", "<![CDATA[ ]]>", "$$ $$", "{# #}"]
pairs = st.builds(
    lambda form, word: form.replace("@", word).split(), st.sampled_from(TAGS + QUOTES + FENCES), words
)
sentences = st.sampled_from(["", "Perhaps this.", "One way:", "Run this now!", "先这样。"])
spaces = st.sampled_from(["", " ", "\n", "\n\n", "\r\n"])


@settings(derandomize=True, database=None, deadline=None, max_examples=600)
@given(st.sampled_from(SAMPLES), pairs, st.lists(sentences, min_size=4, max_size=4), spaces, spaces)
def test_no_call_leaves_an_unknown_tag_or_quotation(sample, pair, prose, outer, inner):
    opener, closer = pair
    quoted = inner.join([opener, prose[1], sample.render(*CALL), prose[2], closer])
    reply = outer.join([prose[0], quoted, prose[3]])
    assert delivered(reply) == []
