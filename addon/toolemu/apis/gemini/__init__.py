"""Google's Gemini: generateContent, streamGenerateContent and countTokens."""

from toolemu.apis.base import Translation
from toolemu.apis.gemini import decoder, encoder, failures, request, spelling, via_chat
from toolemu.apis.gemini.paths import GeminiApi

GEMINI = GeminiApi(
    name="gemini",
    suffix=":generateContent",
    count_suffix=":countTokens",
    count_field="totalTokens",
    key_header=b"x-goog-api-key",
    key_parameter="key",
    own_headers=(b"x-goog-",),
    own_parameters=("alt",),
    respelt=spelling.respelt,
    recognises=lambda body: isinstance(body.get("contents"), list | dict),
    needs_emulation=request.needs_emulation,
    read=request.read,
    write=request.write,
    drop_json_format=request.drop_json_format,
    text_only=request.text_only,
    choices=request.choices,
    canary=request.canary,
    decoder=decoder.GeminiDecoder,
    encoder=encoder.GeminiEncoder,
    error_body=failures.error_body,
    error_status=failures.error_status,
    prompt_tokens=("promptTokenCount",),
    completion_tokens="candidatesTokenCount",
    limit_fields=("maxOutputTokens",),
    options_field="generationConfig",
    stop_field="stopSequences",
    history_field="contents",
    translation=Translation(via_chat.options, via_chat.turns, via_chat.usage),
    root_of=via_chat.root_of,
    pause_before_error=0.2,
)
