"""chat.py TEXT BUNDLE [MODEL...]: the perplexity and speed of conversions of one chat model, on one thread.

A model is a LiteRT-LM bundle, or an ONNX or TFLite decoder with a growing cache, which gets the first bundle's tokens.
See docs/benchmarks.md.
"""

import argparse
import importlib
import math
import time
from pathlib import Path

import litert_lm
import numpy as np
from race import RUNTIMES

SCORED_TOKENS = 1000
PROMPT_TOKENS = 255
ANSWER_TOKENS = 64


class Bundle:
    def __init__(self, path: Path) -> None:
        backend = litert_lm.Backend.CPU(thread_count=1)
        self.engine = litert_lm.Engine(str(path), backend=backend, cache_dir=":nocache", enable_benchmark=True)

    def session(self) -> litert_lm.Session:
        greedy = litert_lm.SamplerConfig(top_k=1, top_p=1.0, temperature=1.0)
        return self.engine.create_session(
            apply_prompt_template=False, sampler_config=greedy, max_output_tokens=ANSWER_TOKENS
        )

    def perplexity(self, tokens: list[int]) -> float:
        with self.session() as session:
            session.run_prefill([self.engine.detokenize(tokens[:1])])
            [scores] = session.run_text_scoring([self.engine.detokenize(tokens[1:])]).token_scores
        return math.exp(-np.mean(scores))

    def speeds(self, tokens: list[int]) -> tuple[float, float]:
        """Tokens a CPU second, of the prefill and of decoding."""
        with self.session() as session:
            start = time.process_time()
            session.run_prefill([self.engine.detokenize(tokens[:PROMPT_TOKENS])])
            middle = time.process_time()
            session.run_decode()
            end = time.process_time()
            counts = session.get_benchmark_info()
        return counts.last_prefill_token_count / (middle - start), counts.last_decode_token_count / (end - middle)


def decoder_perplexity(path: Path, tokens: list[int], head_size: int) -> float:
    runtime = RUNTIMES[path.suffix.removeprefix(".")]
    model = runtime(importlib.import_module(runtime.module), str(path))
    ids = np.array([tokens[:-1]])
    known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "position_ids": np.arange(ids.size)[None]}
    feed = [
        known[name] if name in known else np.zeros((1, shape[1], 0, head_size), dtype)
        for name, shape, dtype in model.inputs
    ]
    logits = model.run(feed)[0][0]
    logits -= logits.max(1, keepdims=True)
    return math.exp(np.mean(np.log(np.exp(logits).sum(1)) - logits[np.arange(ids.size), tokens[1:]]))


def megabytes_of(path: Path) -> float:
    """With any file of weights that is named after it."""
    return sum(file.stat().st_size for file in path.parent.iterdir() if file.name.startswith(path.name)) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--runs", type=int, default=5, help="the bundles run in turn, and each one's best counts")
    parser.add_argument("--head-size", type=int, default=64, help="of a growing cache, which a file may not state")
    options = parser.parse_args()
    bundles = {path: Bundle(path) for path in options.models if path.suffix == ".litertlm"}
    tokens = bundles[options.models[0]].engine.tokenize(options.text.read_text())[:SCORED_TOKENS]
    runs = [{path: bundle.speeds(tokens) for path, bundle in bundles.items()} for _ in range(options.runs)]

    print("| Model | MB | Perplexity | Prefill, tokens/s | Decode, tokens/s |\n|---|--:|--:|--:|--:|")
    for path in options.models:
        bundle = bundles.get(path)
        perplexity = bundle.perplexity(tokens) if bundle else decoder_perplexity(path, tokens, options.head_size)
        own = [run[path] for run in runs if path in run]
        prefill, decode = (f"{speed:.0f}" for speed in np.max(own, axis=0)) if own else ("", "")
        print(f"| {path} | {megabytes_of(path):.1f} | {perplexity:.2f} | {prefill} | {decode} |", flush=True)


if __name__ == "__main__":
    main()
