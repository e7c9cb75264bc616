"""Runs distilgpt2 in NumPy, with and without `cw.fuse`: `python examples/gpt2.py [PROMPT]`.

Requires the `examples` extra, and downloads 350 MB from huggingface.co. If PyTorch is installed,
an equivalent PyTorch model is timed too.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import cwise as cw
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer

MODEL_ID = "distilbert/distilgpt2"
LAYER_COUNT, HEAD_COUNT = 6, 12
PROMPT_TOKEN_COUNT, GENERATED_TOKEN_COUNT = 512, 30

Weights = dict[str, Any]
KVCache = dict[int, Any]  # the attention keys and values of earlier tokens, by layer index
Forward = Callable[[Any, int, KVCache], Any]


def layer_norm(x: Any, w: Weights, name: str) -> Any:
    centered = x - x.mean(axis=-1, keepdims=True)
    variance = (centered**2).mean(axis=-1, keepdims=True)
    return centered / np.sqrt(variance + 1e-5) * w[name + ".weight"] + w[name + ".bias"]


def linear(x: Any, w: Weights, name: str) -> Any:
    return x @ w[name + ".weight"] + w[name + ".bias"]


def gelu(x: Any) -> Any:
    return 0.5 * x * (1 + np.tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)))


def softmax(x: Any) -> Any:
    exponentials = np.exp(x - x.max(axis=-1, keepdims=True))
    return exponentials / exponentials.sum(axis=-1, keepdims=True)


def forward(w: Weights, tokens: Any, start: int, cache: KVCache) -> Any:
    """Return the next token's logits. `start` is the number of tokens already in `cache`."""
    token_count = len(tokens)
    x = w["wte.weight"][tokens] + w["wpe.weight"][start : start + token_count]
    causal_mask = np.tri(token_count, start + token_count, start, dtype=bool)
    for i in range(LAYER_COUNT):
        qkv = linear(layer_norm(x, w, f"h.{i}.ln_1"), w, f"h.{i}.attn.c_attn")
        qkv = qkv.reshape(token_count, 3, HEAD_COUNT, -1).transpose(1, 2, 0, 3)
        kv = cache[i] = np.concatenate([cache[i], qkv[1:]], axis=2) if start else qkv[1:]
        scores = np.where(causal_mask, qkv[0] @ kv[0].transpose(0, 2, 1) / 8, -np.inf)
        attention = (softmax(scores) @ kv[1]).transpose(1, 0, 2).reshape(token_count, -1)
        x = x + linear(attention, w, f"h.{i}.attn.c_proj")
        hidden = gelu(linear(layer_norm(x, w, f"h.{i}.ln_2"), w, f"h.{i}.mlp.c_fc"))
        x = x + linear(hidden, w, f"h.{i}.mlp.c_proj")
    return w["wte.weight"] @ layer_norm(x[-1], w, "ln_f")


def create_torch_model(weights: Weights) -> Forward:
    import torch
    from torch.nn import functional

    w = {name: torch.from_numpy(array) for name, array in weights.items()}

    def norm(x: Any, name: str) -> Any:
        return functional.layer_norm(x, x.shape[-1:], w[name + ".weight"], w[name + ".bias"])

    def dense(x: Any, name: str) -> Any:
        return torch.addmm(w[name + ".bias"], x, w[name + ".weight"])

    @torch.inference_mode()
    def torch_forward(tokens: Any, start: int, cache: KVCache) -> Any:
        token_count = len(tokens)
        x = w["wte.weight"][torch.from_numpy(tokens)] + w["wpe.weight"][start : start + token_count]
        for i in range(LAYER_COUNT):
            qkv = dense(norm(x, f"h.{i}.ln_1"), f"h.{i}.attn.c_attn")
            qkv = qkv.reshape(1, token_count, 3, HEAD_COUNT, -1).permute(2, 0, 3, 1, 4)
            kv = cache[i] = torch.cat([cache[i], qkv[1:]], 3) if start else qkv[1:]
            attention = functional.scaled_dot_product_attention(qkv[0], *kv, is_causal=not start)
            x = x + dense(
                attention[0].transpose(0, 1).reshape(token_count, -1), f"h.{i}.attn.c_proj"
            )
            hidden = dense(norm(x, f"h.{i}.ln_2"), f"h.{i}.mlp.c_fc")
            x = x + dense(functional.gelu(hidden, approximate="tanh"), f"h.{i}.mlp.c_proj")
        return (w["wte.weight"] @ norm(x[-1], "ln_f")).numpy()

    return torch_forward


def generate_tokens(model: Forward, prompt: list[int]) -> list[int]:
    tokens, cached_count, cache = list(prompt), 0, KVCache()
    for _ in range(GENERATED_TOKEN_COUNT):
        logits = model(np.array(tokens[cached_count:]), cached_count, cache)
        cached_count = len(tokens)
        tokens.append(int(logits.argmax()))
    return tokens


def measure_min_ms(call: Callable[[], Any]) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1000 * min(times)


def main() -> None:
    checkpoint = load_file(hf_hub_download(MODEL_ID, "model.safetensors"))
    weights = {name.removeprefix("transformer."): array for name, array in checkpoint.items()}
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL_ID, "tokenizer.json")).compile()
    prompt = tokenizer.encode(" ".join(sys.argv[1:]) or "The fastest way to add numbers is").ids
    models: dict[str, Forward] = {
        "NumPy": partial(forward, weights),
        "NumPy, fused": partial(cw.fuse(forward), weights),
    }
    if find_spec("torch"):
        models["PyTorch"] = create_torch_model(weights)
    long_prompt = np.resize(prompt, PROMPT_TOKEN_COUNT)
    for name, model in models.items():
        print(f"{name}: {tokenizer.decode(generate_tokens(model, prompt))!r}")
        prefill_ms = measure_min_ms(partial(model, long_prompt, 0, {}))
        decode_ms = measure_min_ms(partial(generate_tokens, model, prompt)) / GENERATED_TOKEN_COUNT
        print(f"    prefill of {PROMPT_TOKEN_COUNT} tokens: {prefill_ms:.0f} ms")
        print(f"    decode: {decode_ms:.1f} ms per token")


if __name__ == "__main__":
    main()
