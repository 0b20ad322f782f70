"""OpenAI's Chat Completions."""

from toolemu.apis.base import Api
from toolemu.apis.chat import request
from toolemu.apis.chat.decoder import ChatDecoder
from toolemu.apis.chat.encoder import ChatEncoder, error_body

CHAT = Api(
    name="chat",
    suffix="/chat/completions",
    recognises=request.recognises,
    needs_emulation=request.needs_emulation,
    read=request.read,
    write=request.write,
    drop_json_format=request.drop_json_format,
    canary=request.canary,
    decoder=ChatDecoder,
    encoder=ChatEncoder,
    error_body=error_body,
    prompt_tokens=("prompt_tokens",),
    completion_tokens="completion_tokens",
    limit_fields=("max_tokens", "max_completion_tokens"),
    cached_tokens=(
        ("prompt_tokens_details", "cached_tokens"),
        ("prompt_cache_hit_tokens",),
        ("cache_read_input_tokens",),
    ),
)
