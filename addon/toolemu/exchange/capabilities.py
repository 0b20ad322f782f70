"""Say whether a model has tools, in the places where clients look before they send any."""

from toolemu.core.jsonio import Json
from toolemu.settings import Settings

_TOOL_PARAMETERS = ("tools", "tool_choice")


def mode_of(settings: Settings, origin: str, model: str) -> str:
    return str(settings.chosen_for(origin, model).get("mode", "auto"))


def marked(model: Json, mode: str) -> Json:
    """A model's description, changed only in the fields that it has.

    In `auto` the model has tools whatever a probe would find, as they either work or are emulated.
    """
    if mode in ("native", "off"):
        return model
    has_tools, model = mode != "refuse", dict(model)
    if isinstance(schema := model.get("params_schema"), dict):  # genmux
        model["params_schema"] = {**schema, "tools": has_tools}
    if isinstance(parameters := model.get("supported_parameters"), list):  # OpenRouter
        model["supported_parameters"] = _listing(parameters, _TOOL_PARAMETERS, has_tools)
    match model.get("capabilities"):
        case list(names) if "completion" in names:  # Ollama
            model["capabilities"] = _listing(names, ("tools",), has_tools)
        case dict(flags) if (
            "function_calling" in flags and flags.get("completion_chat") is not False
        ):  # Mistral
            model["capabilities"] = {**flags, "function_calling": has_tools}
    return model


def _listing(names: list[object], wanted: tuple[str, ...], is_listed: bool) -> list[object]:
    if is_listed:
        return [*names, *(name for name in wanted if name not in names)]
    return [name for name in names if name not in wanted]
