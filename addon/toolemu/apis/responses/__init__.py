"""OpenAI's Responses."""

from toolemu.apis.base import Api, Translation
from toolemu.apis.chat.encoder import error_body
from toolemu.apis.responses import ids, request, via_chat
from toolemu.apis.responses.decoder import ResponsesDecoder
from toolemu.apis.responses.encoder import ResponsesEncoder

RESPONSES = Api(
    name="responses",
    suffix="/responses",
    recognises=request.recognises,
    needs_emulation=request.needs_emulation,
    read=request.read,
    write=request.write,
    drop_json_format=request.drop_json_format,
    canary=request.canary,
    decoder=ResponsesDecoder,
    encoder=ResponsesEncoder,
    error_body=error_body,
    prompt_tokens=("input_tokens",),
    completion_tokens="output_tokens",
    limit_fields=("max_output_tokens",),
    history_field="input",
    without_ours=ids.without_ours,
    overflows_in_stream=True,
    cached_tokens=(("input_tokens_details", "cached_tokens"),),
    translation=Translation(via_chat.options, via_chat.turns, via_chat.usage),
)
