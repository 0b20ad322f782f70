"""One request in each API: a system prompt, a picture, a large token limit and the weather tool."""

from tests.support.clients import WEATHER

_FUNCTION = WEATHER["function"]
_PNG = "iVBORw0KGgo="
_URL = f"data:image/png;base64,{_PNG}"
_SYSTEM, _QUESTION = "Be brief. SECRET", "Weather here? SECRET"

BODIES = {
    "chat": {
        "messages": [
            {"role": "system", "content": _SYSTEM},
            {
                "role": "user",
                "content": [
                    {"type": "text", "text": _QUESTION},
                    {"type": "image_url", "image_url": {"url": _URL}},
                ],
            },
        ],
        "tools": [WEATHER],
        "max_tokens": 32000,
    },
    "responses": {
        "instructions": _SYSTEM,
        "input": [
            {
                "role": "user",
                "content": [
                    {"type": "input_text", "text": _QUESTION},
                    {"type": "input_image", "image_url": _URL},
                ],
            }
        ],
        "tools": [{"type": "function", **_FUNCTION}],
        "max_output_tokens": 32000,
    },
    "messages": {
        "system": _SYSTEM,
        "messages": [
            {
                "role": "user",
                "content": [
                    {"type": "text", "text": _QUESTION},
                    {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": _PNG}},
                ],
            }
        ],
        "tools": [
            {"name": "weather", "description": "About weather.", "input_schema": _FUNCTION["parameters"]}
        ],
        "max_tokens": 32000,
    },
    "ollama": {
        "messages": [
            {"role": "system", "content": _SYSTEM},
            {"role": "user", "content": _QUESTION, "images": [_PNG]},
        ],
        "tools": [WEATHER],
        "options": {"num_predict": 32000},
    },
    "gemini": {
        "systemInstruction": {"parts": [{"text": _SYSTEM}]},
        "contents": [
            {
                "role": "user",
                "parts": [{"text": _QUESTION}, {"inlineData": {"mime_type": "image/png", "data": _PNG}}],
            }
        ],
        "tools": [{"functionDeclarations": [_FUNCTION]}],
        "generation_config": {"max_output_tokens": 32000},
    },
}


def request_in(api, stream, base_path="/v1", **fields):
    """Its path and its body. Anthropic's SDK adds /v1 to any base, Ollama's /api, and Google's /v1beta."""
    root = base_path.removesuffix("/v1")
    if api == "gemini":
        verb = "streamGenerateContent?alt=sse" if stream else "generateContent"
        return f"{root}/v1beta/models/{fields.pop('model', 'm')}:{verb}", {**BODIES[api], **fields}
    paths = {
        "chat": f"{base_path}/chat/completions",
        "responses": f"{base_path}/responses",
        "messages": f"{root}/v1/messages",
        "ollama": f"{root}/api/chat",
    }
    return paths[api], {"model": "m", "stream": stream, **BODIES[api], **fields}
