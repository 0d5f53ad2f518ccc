"""litert_lm_chat.py BUNDLE: holds the conversation of the JSON on its input in LiteRT-LM, greedily, and prints JSON.

A process of its own, since a bad bundle can bring the runtime down.
"""

import json
import sys

import litert_lm


def talk(bundle, history, messages, steps):
    backend = litert_lm.Backend.CPU(thread_count=1)
    engine = litert_lm.Engine(bundle, backend=backend, cache_dir=":nocache", enable_benchmark=True)
    greedy = litert_lm.SamplerConfig(top_k=1, top_p=1.0, temperature=1.0)
    with engine.create_conversation(messages=history, sampler_config=greedy, max_output_tokens=steps) as chat:
        for message in messages:
            rendered, text = chat.render_message_to_string(message), str(chat.send_message(message))
            fed = chat.get_benchmark_info().last_prefill_token_count
            yield {"rendered": rendered, "tokens": engine.tokenize(rendered), "fed": fed, "text": text}


if __name__ == "__main__":
    print("reply", json.dumps(list(talk(sys.argv[1], **json.load(sys.stdin)))))
