"""A message of Chat, Responses or Messages, with a note in place of each image."""

from typing import Any

from toolemu.prompt.notes import IMAGE_LEFT_OUT

_IMAGE_PARTS = ("image_url", "image", "input_image")
_HOLDS_PARTS = ("content", "output")


def text_only(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if node.get("type") in _IMAGE_PARTS:
        return {"type": "input_text" if node["type"] == "input_image" else "text", "text": IMAGE_LEFT_OUT}
    for name in _HOLDS_PARTS:
        parts = node.get(name)
        if isinstance(parts, list) and (edited := [text_only(part) for part in parts]) != parts:
            # A gateway that takes no images may take no list of parts either.
            is_all_text = all(isinstance(part, dict) and part.keys() == {"type", "text"} for part in edited)
            node = {
                **node,
                name: "\n\n".join(str(part["text"]) for part in edited) if is_all_text else edited,
            }
    return node
