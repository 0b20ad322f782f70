"""Ollama's own chat API."""

from toolemu.apis.base import Api
from toolemu.apis.ollama import decoder, encoder, request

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
    canary=request.canary,
    decoder=decoder.OllamaDecoder,
    encoder=encoder.OllamaEncoder,
    error_body=encoder.error_body,
    prompt_tokens=("prompt_eval_count",),
    completion_tokens="eval_count",
    limit_fields=("num_predict",),
    limit_holder="options",
    json_lines=True,
    streams_by_default=True,
)
