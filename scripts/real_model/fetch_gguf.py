"""Download the model REPOSITORY into FOLDER/checkpoint and write it as FOLDER/bf16.gguf.

Ollama can import some checkpoints itself, but picks the wrong pre-tokenizer for SmolLM2.
"""

import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import snapshot_download

FILES = ["README.md", "config.json", "tokenizer.json", "chat_template.jinja", "model*.safetensors"]


@dataclass(frozen=True)
class Family:
    architecture: Any
    pre_tokenizer: str
    pairs_neighbouring_rows: bool  # in the rotary embedding, as GGUF has it for this architecture


FAMILIES = {
    "llama": Family(gguf.MODEL_ARCH.LLAMA, "smollm", pairs_neighbouring_rows=True),
    # "smaug-bpe" is Llama 3's splitting, without a forced first token.
    "smollm3": Family(gguf.MODEL_ARCH.SMOLLM3, "smaug-bpe", pairs_neighbouring_rows=True),
    "olmo2": Family(gguf.MODEL_ARCH.OLMO2, "dbrx", pairs_neighbouring_rows=False),
}


def add_architecture(writer: Any, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_BF16)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_bos_token_id(config.get("bos_token_id") or config["eos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def add_tokenizer(writer: Any, family: Family, tokenizer: dict[str, Any], size: int) -> None:
    tokens = {number: (text, "NORMAL") for text, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        # A control token is hidden from the reply, and <tool_call> must show there.
        tokens[added["id"]] = (added["content"], "CONTROL" if added["special"] else "USER_DEFINED")
    padded = [tokens.get(number, (f"[PAD{number}]", "UNUSED")) for number in range(size)]
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(family.pre_tokenizer)
    writer.add_add_bos_token(False)
    writer.add_token_list([text for text, _ in padded])
    writer.add_token_types([gguf.TokenType[kind] for _, kind in padded])
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])


def read_tensors(path: Path) -> Iterator[tuple[str, Any]]:
    """A safetensors file is an 8-byte length, a JSON index of that length, and then the tensors."""
    with path.open("rb") as file:
        index = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        data = np.memmap(path, np.uint8, "r", offset=file.tell())
    index.pop("__metadata__", None)
    for name, entry in index.items():
        if entry["dtype"] != "BF16":
            sys.exit(f"{name} is {entry['dtype']}, and only BF16 is supported")
        yield name, np.asarray(data[slice(*entry["data_offsets"])]).view(np.uint16).reshape(entry["shape"])


def interleave_rotary_halves(weights: Any, heads: int) -> Any:
    """The checkpoint pairs row i of a head with row i + half. GGUF pairs neighbours."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


def add_tensors(writer: Any, family: Family, config: dict[str, Any], path: Path) -> None:
    names = gguf.get_tensor_name_map(family.architecture, config["num_hidden_layers"])
    rotary_heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, bits in read_tensors(path):
        if family.pairs_neighbouring_rows and (heads := rotary_heads.get(name.split(".")[-2])):
            bits = interleave_rotary_halves(bits, heads)
        gguf_name = names.get_name(name, try_suffixes=(".weight",))
        if bits.ndim == 1:
            # Vectors must be float32, of which a bfloat16 is the upper half.
            writer.add_tensor(gguf_name, (bits.astype(np.uint32) << 16).view(np.float32))
        else:
            writer.add_tensor(gguf_name, bits.view(np.uint8), raw_dtype=gguf.GGMLQuantizationType.BF16)


def main(repository: str, folder: Path) -> None:
    checkpoint = folder / "checkpoint"
    snapshot_download(repository, local_dir=checkpoint, allow_patterns=FILES)
    config = json.loads((checkpoint / "config.json").read_bytes())
    tokenizer = json.loads((checkpoint / "tokenizer.json").read_bytes())
    family = FAMILIES[config["model_type"]]
    writer = gguf.GGUFWriter(folder / "bf16.gguf", gguf.MODEL_ARCH_NAMES[family.architecture])
    add_architecture(writer, config)
    add_tokenizer(writer, family, tokenizer, config["vocab_size"])
    for path in sorted(checkpoint.glob("*.safetensors")):
        add_tensors(writer, family, config, path)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
