"""Anthropic's Messages."""

from toolemu.apis.base import Api, Translation
from toolemu.apis.messages import decoder, encoder, request, via_chat

MESSAGES = Api(
    name="messages",
    suffix="/messages",
    count_suffix="/count_tokens",
    count_field="input_tokens",
    key_header=b"x-api-key",
    own_headers=(b"anthropic-",),
    own_parameters=("beta",),
    recognises=lambda body: isinstance(body.get("messages"), list) and "model" in body,
    needs_emulation=request.needs_emulation,
    read=request.read,
    write=request.write,
    drop_json_format=request.drop_json_format,
    canary=request.canary,
    decoder=decoder.MessagesDecoder,
    encoder=encoder.MessagesEncoder,
    error_body=encoder.error_body,
    prompt_tokens=("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"),
    completion_tokens="output_tokens",
    limit_fields=("max_tokens",),
    stop_field="stop_sequences",
    without_ours=request.without_ours,
    translation=Translation(via_chat.options, via_chat.turns, via_chat.usage),
)
