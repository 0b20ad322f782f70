"""Download SmolLM2-1.7B-Instruct into FOLDER and write it as FOLDER/f16.gguf.

Ollama can import a checkpoint itself, but picks the wrong pre-tokenizer for this one.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import snapshot_download

MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
FILES = ["README.md", "config.json", "tokenizer.json", "model.safetensors"]


def add_architecture(writer: Any, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def add_tokenizer(writer: Any, tokenizer: dict[str, Any]) -> None:
    ids, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    tokens = sorted(ids, key=ids.get)
    control = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_add_bos_token(False)
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType["CONTROL" if token in control else "NORMAL"] for token in tokens])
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
        # A bfloat16 is the upper half of a float32.
        bits = np.asarray(data[slice(*entry["data_offsets"])]).view(np.uint16).astype(np.uint32) << 16
        yield name, bits.view(np.float32).reshape(entry["shape"])


def interleave_rotary_halves(weights: Any, heads: int) -> Any:
    """The checkpoint pairs row i of a head with row i + half. GGUF pairs neighbours."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


def add_tensors(writer: Any, config: dict[str, Any], path: Path) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotary_heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, weights in read_tensors(path):
        if heads := rotary_heads.get(name.split(".")[-2]):
            weights = interleave_rotary_halves(weights, heads)
        if weights.ndim > 1:
            weights = weights.astype(np.float16)
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), weights)


def main(folder: Path) -> None:
    checkpoint = folder / "checkpoint"
    snapshot_download(MODEL, local_dir=checkpoint, allow_patterns=FILES)
    config = json.loads((checkpoint / "config.json").read_bytes())
    writer = gguf.GGUFWriter(folder / "f16.gguf", "llama")
    add_architecture(writer, config)
    add_tokenizer(writer, json.loads((checkpoint / "tokenizer.json").read_bytes()))
    add_tensors(writer, config, checkpoint / "model.safetensors")
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
