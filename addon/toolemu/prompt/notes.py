"""Short texts that stand in a prompt for something else, or that only test a gateway."""

import secrets

IMAGE_LEFT_OUT = "[An image was here. It is left out, because this model reads only text.]"
RESULTS_SEEN = "(I have the results.)"
SAY_OK = "Say OK."
CANARY_REQUEST = "Call the one available tool now."
# Without the words of the tool's description, a small model invents another tool.
EMULATED_CANARY_REQUEST = f"Confirm that the connection works. {CANARY_REQUEST}"
# Some models that would think for minutes obey this. Beside an emulated request, they take it for the tool.
NO_THINKING = "/no_think"
NATIVE_CANARY_REQUEST = f"{CANARY_REQUEST} If there is none, say no. {NO_THINKING}"
CANARY_DESCRIPTION = "Confirms that the connection works. It changes nothing."
CANARY_SYSTEM = "Answer at once."
PADDING_WORDS = 300
PADDING = "one two three four five six seven eight nine ten " * (PADDING_WORDS // 10)


def uncached(prompt: str) -> str:
    """The prompt after other digits each time, so that no cache answers it or hides part of its count."""
    return f"{secrets.randbelow(900_000) + 100_000}. {prompt}"
