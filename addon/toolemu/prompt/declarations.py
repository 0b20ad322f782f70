"""What the model is told of tools that are no plain functions, or that arrive in mid-conversation."""

from toolemu.core.request import Tool
from toolemu.prompt.signature import signature


def introduction(tool: Tool) -> str:
    """A deferred tool is defined where it is found, so that the system prompt stays as it was."""
    return f"You can now call this function:\n{signature(tool)}"


def search_result(found: list[Tool]) -> str:
    return "\n".join(map(introduction, found)) or "No function was found."


def about_raw_input(syntax: str, grammar: str) -> str:
    """The description of a custom tool's one parameter."""
    about = "The raw text for the tool."
    return f"{about} It must match this {syntax} grammar:\n{grammar}" if grammar else about


def within_namespace(namespace: str, about_namespace: str, description: str) -> str:
    return f"({namespace}: {about_namespace}) {description}"
