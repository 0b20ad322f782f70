"""Put one short suite to a model in each style."""

import time
from collections.abc import Iterator

from toolemu.core.jsonio import Json
from toolemu.exchange.knowledge import Knowledge, Lesson
from toolemu.lab.eval.dialogue import Playable
from toolemu.lab.eval.runner import attempt
from toolemu.lab.eval.tasks import TASKS
from toolemu.lab.eval.tune_half import TUNE
from toolemu.lab.probe.contact import SAMPLE
from toolemu.lab.tune.metered import Metered
from toolemu.lab.tune.scores import Trial
from toolemu.profile import StyleName
from toolemu.prompt.styles import STYLES
from toolemu.settings import Settings

_SINGLE_TURN = (
    "weather_unit",
    "two_calls",
    "no_call_knowledge",
    "write_json",
    "shell_backslashes",
    "nested_arrays",
    "typed_arguments",
)
_MULTI_STEP = ("raise_port", "follow_include", "moved_notes", "summarise_readme", "write_parser")
_POOL: tuple[Playable, ...] = (*TASKS, *TUNE)  # never the half that is kept for reports
SUITE = [task for task in _POOL if task.name in (*_SINGLE_TURN, *_MULTI_STEP)]

_REQUESTS_FOR_CONTACT = 12
_REQUESTS_FOR_TASK = 8
MOST_REQUESTS = _REQUESTS_FOR_CONTACT + len(STYLES) * len(SUITE) * _REQUESTS_FOR_TASK
_KEPT_SECONDS = 365 * 24 * 3600  # no proxy can learn it again by itself


class Tuner:
    def __init__(self, url: str, key: str | None, fields: Json, knowledge: Knowledge) -> None:
        """`fields` go in every request, and name the model."""
        self._url, self._key = url, key
        self._fields = fields
        self._knowledge = knowledge
        self._contact = self._metered(Settings(), _REQUESTS_FOR_CONTACT)

    def has_native_tools(self) -> bool:
        """One request with a tool, so that the gateway's own faults are healed before any style is tried."""
        self._contact.chat_patiently(self._fields | SAMPLE)
        return self._contact.route_for(self._fields["model"]).profile.mode != "emulate"

    def trials(self) -> Iterator[Trial]:
        """The styles take turns, so that a gateway's bad minute is not one style's."""
        return (self._trial(style, task) for task in SUITE for style in STYLES)

    def learn(self, style: StyleName, why: str) -> None:
        key = self._contact.route_for(self._fields["model"]).key
        self._knowledge.learn(key, "style", Lesson(style, why, time.time() + _KEPT_SECONDS))

    def _trial(self, style: StyleName, task: Playable) -> Trial:
        endpoint = self._metered(Settings(mode="emulate", profile=(f"style={style}",)), _REQUESTS_FOR_TASK)
        result = attempt(endpoint.chat, self._fields["model"], task, self._fields)
        is_void = result.reply is None and not endpoint.ran_out
        return Trial(style, task.name, result.problem, len(result.harmful_calls), endpoint.billed, is_void)

    def _metered(self, settings: Settings, cap: int) -> Metered:
        return Metered(self._url, self._key, settings, self._knowledge, cap)
