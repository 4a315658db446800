"""Downloads a small Llama-shaped model, and writes it as GGUF: python convert.py NAME FILE

llama.cpp's own converter is not in its conda package, and needs PyTorch.
"""
import json
import sys
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import deserialize

name, target = sys.argv[1:]
fetch = lambda file: Path(hf_hub_download(name, file)).read_bytes()
config, tokenizer, chat = (
    json.loads(fetch(f"{file}.json")) for file in ("config", "tokenizer", "tokenizer_config")
)
heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}

out = gguf.GGUFWriter(f"{target}.part", "llama")
out.add_block_count(config["num_hidden_layers"])
out.add_context_length(config["max_position_embeddings"])
out.add_embedding_length(config["hidden_size"])
out.add_feed_forward_length(config["intermediate_size"])
out.add_head_count(heads["q_proj"])
out.add_head_count_kv(heads["k_proj"])
out.add_rope_freq_base(config["rope_theta"])
out.add_layer_norm_rms_eps(config["rms_norm_eps"])

tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
special = {token["content"] for token in tokenizer["added_tokens"]}
out.add_tokenizer_model("gpt2")
out.add_tokenizer_pre("smollm")
out.add_token_list(tokens)
out.add_token_types([gguf.TokenType["CONTROL" if each in special else "NORMAL"] for each in tokens])
merges = tokenizer["model"]["merges"]
out.add_token_merges([each if isinstance(each, str) else " ".join(each) for each in merges])
out.add_bos_token_id(config["bos_token_id"])
out.add_eos_token_id(config["eos_token_id"])
out.add_add_bos_token(False)
out.add_chat_template(chat["chat_template"])

names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
for key, tensor in deserialize(fetch("model.safetensors")):
    assert tensor["dtype"] == "BF16", "numpy has no bfloat16, which is the upper half of a float32"
    data = (np.frombuffer(tensor["data"], np.uint16).astype(np.uint32) << 16).view(np.float32)
    data = data.reshape(tensor["shape"])
    # llama.cpp rotates neighbouring rows of each head, where Transformers pairs its two halves.
    if count := heads.get(key.split(".")[-2]):
        data = data.reshape(count, 2, -1, data.shape[1]).swapaxes(1, 2).reshape(data.shape)
    kind = gguf.GGMLQuantizationType["Q8_0" if data.ndim == 2 else "F32"]
    out.add_tensor(names.get_name(key, [".weight"]), gguf.quants.quantize(data, kind), raw_dtype=kind)

out.write_header_to_file()
out.write_kv_data_to_file()
out.write_tensors_to_file()
out.close()
Path(f"{target}.part").rename(target)
