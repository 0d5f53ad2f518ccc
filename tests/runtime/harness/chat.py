"""Tiny chat models that transformers saves and runs, and the ways in which an app drives their conversions."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .child import reply_in
from .ferry import assert_close
from .runtimes import ModelMaker, skip_without

SMALL = {
    "hidden_size": 32,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
}
TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}{{ '<|turn|>' + m.role + '\n' + m.content + '<|end|>\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|turn|>assistant\n' }}{% endif %}"
)
MESSAGES = [
    {"role": "system", "content": "The ferry leaves at six."},
    {"role": "user", "content": "Who takes the boat to the café?"},
]
MASKED = -0.7 * np.finfo("float32").max  # as LiteRT-LM has it


def talk(bundle, history, messages, steps=4):
    """What LiteRT-LM renders, feeds and answers for each message in turn."""
    skip_without("litertlm")
    command = [sys.executable, Path(__file__).with_name("litert_lm_chat.py"), bundle]
    request = json.dumps({"history": history, "messages": messages, "steps": steps})
    done = subprocess.run(command, input=request, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == 0, done.stderr[-2000:]
    return reply_in(done.stdout.splitlines())


@dataclass
class ChatModel:
    folder: Path
    messages: list[dict]
    rendered: str
    prompt: list[int]
    steps: list[int]  # the greedy answer
    text: str
    logits: np.ndarray  # after each token of the prompt and the answer

    def check_chat(self, bundle):
        [turn] = talk(bundle, self.messages[:-1], self.messages[-1:], len(self.steps))
        assert turn["rendered"] == self.rendered
        assert (turn["tokens"], turn["fed"]) == (self.prompt, len(self.prompt))
        assert turn["text"].strip() == self.text.strip()

    def check_fixed_cache(self, run, shapes, tolerance=1e-4):
        """`run(key, feed)` runs a signature, and `shapes` has its inputs' by name."""
        context = shapes["decode"]["mask"][-1]

        def feed(key, tokens, start, caches):
            inputs = {name: np.zeros(shape, "float32") for name, shape in shapes[key].items()} | caches
            padded = np.zeros((2, shapes[key]["input_pos"][0]), "int32")
            padded[:, : len(tokens)] = tokens, range(start, start + len(tokens))
            mask = np.where(np.arange(context) <= padded[1][:, None], 0, MASKED).astype("float32")
            mask[len(tokens) :] = MASKED
            return run(key, inputs | {"tokens": padded[:1], "input_pos": padded[1], "mask": mask[None, None]})

        for key in shapes.keys() - {"decode"}:
            caches, length = {}, shapes[key]["input_pos"][0]
            for start in range(0, len(self.prompt), length):
                caches = feed(key, self.prompt[start : start + length], start, caches)
            for position, token in enumerate(self.steps, len(self.prompt)):
                caches = feed("decode", [token], position, caches)
                assert_close(caches.pop("logits")[0, 0], self.logits[position], f"{key}, {position}", tolerance, 0)

    def check_growing_cache(self, ferry, model):
        """As transformers.js runs it, in a batch whose second entry is padded on the left."""
        padding, tokens = 3, self.prompt + self.steps
        ids = np.array([tokens, [0] * padding + tokens[:-padding]])
        mask = np.ones_like(ids)
        mask[1, :padding] = 0
        positions = np.maximum(mask.cumsum(1) - 1, 0)
        ends = ferry.run(model, []).inputs
        past = {name: np.zeros((2, shape[1], 0, shape[3]), "float32") for name, shape, _ in ends if "past" in name}
        for begin, end in (0, len(self.prompt)), (len(self.prompt), len(self.prompt) + 1):
            feed = {"input_ids": ids[:, begin:end], "attention_mask": mask[:, :end]}
            outputs = ferry.run(model, feed | {"position_ids": positions[:, begin:end]} | past).named()
            past = {name: outputs[name.replace("past_key_values", "present")] for name in past}
            is_token = mask[:, begin:end] == 1
            expected = self.logits[positions[:, begin:end]]
            assert_close(outputs["logits"][is_token], expected[is_token], f"logits from {begin}", 1e-4, 0)


class Transformers(ModelMaker):
    def __init__(self, new_folder):
        super().__init__("transformers_models.py", new_folder)

    def model(
        self, family="llama", *, tokenizer="byte-level", template=TEMPLATE, messages=MESSAGES,
        dtype="bfloat16", shards=1, config_edits=None, **settings,
    ):  # fmt: skip
        """`settings` are those of the family's configuration. `config_edits` then change config.json's own keys, where
        "absent" removes one."""
        skip_without("huggingface")
        folder = self.new_folder("chat") / "model"
        request = {"family": family, "settings": SMALL | settings, "config_edits": config_edits or {}}
        request |= {"tokenizer": tokenizer, "template": template, "dtype": dtype, "shards": shards}
        reply = self.ask(request | {"folder": str(folder), "messages": messages})
        return ChatModel(folder, messages, **reply, logits=np.load(folder.parent / "logits.npy"))
