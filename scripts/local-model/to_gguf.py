"""Converts a small Llama or BERT model from safetensors to GGUF, without PyTorch.

usage: to_gguf.py MODEL_FOLDER OUTPUT
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

Json = dict[str, Any]
Tensor = NDArray[np.float32]


def read_tensors(path: Path) -> Iterator[tuple[str, Tensor]]:
    """A safetensors file is a length, a JSON table of that length, then the data."""
    with path.open("rb") as file:
        table: Json = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        table.pop("__metadata__", None)
        data_start = file.tell()
        for name, entry in table.items():
            start, end = entry["data_offsets"]
            file.seek(data_start + start)
            data = np.frombuffer(file.read(end - start), np.uint8)
            if entry["dtype"] in ("BF16", "F32"):
                values = gguf.dequantize(data, gguf.GGMLQuantizationType[entry["dtype"]])
                yield name, values.reshape(entry["shape"])


def describe_llama(writer: gguf.GGUFWriter, config: Json, tokenizer: Json, words: list[str]) -> None:
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(words)
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_add_bos_token(False)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def describe_bert(writer: gguf.GGUFWriter, config: Json, controls: set[str], words: list[str]) -> None:
    def respell(word: str) -> str:
        """WordPiece marks where a word goes on; llama.cpp marks where one starts."""
        return word if word in controls else word[2:] if word.startswith("##") else f"\u2581{word}"

    writer.add_causal_attention(False)
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_pooling_type(gguf.PoolingType.MEAN)
    writer.add_token_type_count(config["type_vocab_size"])
    writer.add_tokenizer_model("bert")
    writer.add_token_list([respell(word) for word in words])
    writer.add_bos_token_id(words.index("[CLS]"))
    writer.add_sep_token_id(words.index("[SEP]"))
    writer.add_unk_token_id(words.index("[UNK]"))
    writer.add_pad_token_id(words.index("[PAD]"))


def pair_rotary_rows(tensor: Tensor, head_size: int) -> Tensor:
    """Within each head, llama.cpp wants row i beside row i + head_size / 2."""
    order = np.arange(len(tensor)).reshape(-1, 2, head_size // 2).transpose(0, 2, 1)
    return tensor[order.ravel()]


def convert(folder: Path, output: Path) -> None:
    config: Json = json.loads((folder / "config.json").read_text())
    tokenizer: Json = json.loads((folder / "tokenizer.json").read_text())
    is_llama = config["model_type"] == "llama"
    words = [word for word, _ in sorted(tokenizer["model"]["vocab"].items(), key=lambda pair: pair[1])]
    controls = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}

    writer = gguf.GGUFWriter(output, config["model_type"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_token_types([gguf.TokenType.CONTROL if word in controls else gguf.TokenType.NORMAL for word in words])
    if is_llama:
        describe_llama(writer, config, tokenizer, words)
    else:
        describe_bert(writer, config, controls, words)

    architecture = gguf.MODEL_ARCH.LLAMA if is_llama else gguf.MODEL_ARCH.BERT
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    for their_name, tensor in read_tensors(folder / "model.safetensors"):
        name = names.get_name(their_name, try_suffixes=(".weight", ".bias"))
        if name is None or their_name.startswith("pooler."):
            continue
        if is_llama and name.endswith(("attn_q.weight", "attn_k.weight")):
            tensor = pair_rotary_rows(tensor, config["hidden_size"] // config["num_attention_heads"])
        kind = gguf.GGMLQuantizationType.Q8_0 if is_llama and tensor.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(name, gguf.quantize(tensor, kind), raw_dtype=kind)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    convert(*map(Path, sys.argv[1:3]))
