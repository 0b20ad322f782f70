"""Ollama's own chat API."""

from toolemu.apis.base import Api, Translation
from toolemu.apis.ollama import decoder, encoder, request, via_chat

OLLAMA = Api(
    name="ollama",
    suffix="/api/chat",
    # With no messages, a request only loads or unloads the model.
    recognises=lambda body: (
        isinstance(body.get("messages"), list) and bool(body["messages"]) and "model" in body
    ),
    needs_emulation=request.needs_emulation,
    read=request.read,
    write=request.write,
    drop_json_format=request.drop_json_format,
    text_only=request.text_only,
    canary=request.canary,
    decoder=decoder.OllamaDecoder,
    encoder=encoder.OllamaEncoder,
    error_body=encoder.error_body,
    prompt_tokens=("prompt_eval_count",),
    completion_tokens="eval_count",
    limit_fields=("num_predict",),
    options_field="options",
    translation=Translation(via_chat.options, via_chat.turns, via_chat.usage),
    root_of=lambda base_path: base_path,
    # Such as for `think`, or a `num_ctx` that does not fit. Ollama's own Chat route would work without them.
    sure_refusals=(400, 500),
    json_lines=True,
    streams_by_default=True,
)
