"""Saves tiny chat models with transformers itself, in PyTorch's Python: serves one JSON request for each line of input.

A request describes a model, and has a folder and some messages. The reply has what transformers makes of the saved
folder in float32: the prompt's text and tokens, and its greedy answer. The logits of both go beside the folder.
"""

import json
from pathlib import Path

import numpy as np
import torch
import transformers
from child import serve
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

CORPUS = "The ferry leaves the harbour at six, and crosses the river. Who takes the last boat home? 0123456789"
SPECIALS = ["<s>", "</s>", "<|end|>", "<|turn|>"]
STEPS = 12


def byte_level():
    core = Tokenizer(models.BPE())
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    core.train_from_iterator([CORPUS], trainers.BpeTrainer(initial_alphabet=alphabet, show_progress=False))
    return core


def sentencepiece(kind):
    """The three forms in which SentencePiece's models have been saved as tokenizer.json."""
    trained = Tokenizer(models.BPE())
    trained.pre_tokenizer = pre_tokenizers.Metaspace()
    trained.train_from_iterator([CORPUS], trainers.BpeTrainer(show_progress=False))
    model = json.loads(trained.to_str())["model"]
    pieces = [*model["vocab"], *(f"<0x{byte:02X}>" for byte in range(256))]
    merges = [tuple(pair) for pair in model["merges"]]
    core = Tokenizer(models.BPE({piece: i for i, piece in enumerate(pieces)}, merges, byte_fallback=True))
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    core.decoder = decoders.Sequence(steps if kind == "replace" else [*steps, decoders.Strip(" ", 1, 0)])
    if kind == "metaspace":
        core.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    else:
        prefix = [normalizers.Prepend("▁")] if kind == "prepend" else []
        core.normalizer = normalizers.Sequence([*prefix, normalizers.Replace(" ", "▁")])
    return core


def enliven(model, is_word):
    """Fresh weights attend to all alike, and their norms are all one. The answers are to be of whole words."""
    for name, weight in model.named_parameters():
        values = torch.randn_like(weight) * (weight.shape[1] ** -0.5 if weight.ndim == 2 else 0.2)
        if "embed_tokens" in name or "lm_head" in name:
            values *= torch.where(is_word, 1, 0.05)[:, None]
        if name == "model.norm.weight":
            values *= 20  # of either sign, or a tied model would repeat its last token
        weight.copy_(values + weight if "norm" in name else values)


def save(folder, family, settings, tokenizer, template, dtype, shards):
    core = byte_level() if tokenizer == "byte-level" else sentencepiece(tokenizer)
    core.add_special_tokens(SPECIALS)
    wrapped = PreTrainedTokenizerFast(tokenizer_object=core, bos_token="<s>", eos_token="</s>", chat_template=template)
    wrapped.save_pretrained(folder)
    ids = {"bos_token_id": wrapped.bos_token_id, "eos_token_id": wrapped.eos_token_id, "pad_token_id": None}
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(family, vocab_size=len(wrapped), **ids, **settings))
    pieces = [core.id_to_token(i).lstrip("▁Ġ") for i in range(len(wrapped))]
    enliven(model, torch.tensor([piece.isascii() and piece.isalpha() for piece in pieces]))
    model.generation_config.eos_token_id = wrapped.convert_tokens_to_ids(["</s>", "<|end|>"])
    size = sum(weight.nbytes for weight in model.to(getattr(torch, dtype)).parameters())
    model.save_pretrained(folder, max_shard_size=int(1.2 * size / shards))


def answer(folder, messages):
    """With eager attention, since the default kernel leaves Gemma 2's softcap out."""
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")
    tokenizer = PreTrainedTokenizerFast.from_pretrained(folder)
    rendered = tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
    prompt = tokenizer.encode(rendered, add_special_tokens=False)
    tokens = model.generate(torch.tensor([prompt]), max_new_tokens=STEPS, do_sample=False)
    np.save(folder.parent / "logits.npy", model(tokens).logits[0].numpy())
    steps = tokens[0, len(prompt) :].tolist()
    return {"rendered": rendered, "prompt": prompt, "steps": steps, "text": tokenizer.decode(steps)}


def make(folder, messages, config_edits, **description):
    folder = Path(folder)
    torch.manual_seed(0)
    save(folder, **description)
    config = json.loads((folder / "config.json").read_text()) | config_edits
    (folder / "config.json").write_text(json.dumps({key: value for key, value in config.items() if value != "absent"}))
    return answer(folder, messages)


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    serve(make)
