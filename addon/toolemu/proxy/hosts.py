"""The hosts whose TLS is decrypted. Every other host's is tunnelled untouched."""

import fnmatch
import re
from collections.abc import Iterable

VENDOR_HOSTS = """
    api.openai.com *.api.openai.com *.openai.azure.com *.services.ai.azure.com api.anthropic.com
    api.deepseek.com api.genmux.tech
    dashscope.aliyuncs.com dashscope-intl.aliyuncs.com *.dashscope.aliyuncs.com *.maas.aliyuncs.com
    ark.*.volces.com ark.*.bytepluses.com
    api.moonshot.cn api.moonshot.ai api.kimi.com open.bigmodel.cn api.z.ai
    api.minimax.io api.minimaxi.com api.minimax.chat api.siliconflow.cn api.siliconflow.com
    api-inference.modelscope.cn api.stepfun.com apis.iflow.cn api.xiaomimimo.com
    tokenhub.tencentmaas.com api.qnaigc.com
    openrouter.ai api-inference.together.ai api.together.ai api.together.xyz api.fireworks.ai api.groq.com
    integrate.api.nvidia.com router.huggingface.co api.perplexity.ai generativelanguage.googleapis.com
    api.mistral.ai api.x.ai api.cerebras.ai api.sambanova.ai api.deepinfra.com api.novita.ai
    nano-gpt.com api.kilo.ai opencode.ai api.poe.com llm.chutes.ai models.github.ai ollama.com
""".split()


class Hosts:
    def __init__(self, globs: Iterable[str] = ()) -> None:
        listed = [spelling for glob in globs for spelling in _spellings(glob)]
        self._pattern = re.compile("|".join(map(fnmatch.translate, [*VENDOR_HOSTS, *listed])))

    def __contains__(self, host: str) -> bool:
        return self._pattern.match(host.lower().rstrip(".")) is not None


def _spellings(glob: str) -> list[str]:
    """As in NO_PROXY, `.example.com` is that host and all below it, and `[::1]` is an address."""
    glob = glob.rstrip(".")
    if glob.startswith("."):
        return [glob[1:], f"*{glob}"]
    return [glob.strip("[]") if ":" in glob else glob]
