"""Hugging Face folders against transformers: in LiteRT-LM, in LiteRT and in ONNX Runtime."""

import json
import shutil

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from harness import noise, onnx_model
from harness.chat import MESSAGES, TEMPLATE, Transformers, talk


@pytest.fixture(scope="session")
def transformers(tmp_path_factory):
    maker = Transformers(tmp_path_factory.mktemp)
    yield maker
    maker.close()


@pytest.fixture(scope="session")
def llama(transformers):
    return transformers.model(tie_word_embeddings=True, hidden_size=64)


def check_in_litert(model, result, **options):
    interpreter = Interpreter(str(result.path), num_threads=1)
    runners = {key: interpreter.get_signature_runner(key) for key in interpreter.get_signature_list()}
    shapes = {
        each["key"]: {end["name"]: end["shape"] for end in each["inputs"]} for each in result.report["signatures"]
    }
    model.check_fixed_cache(lambda key, feed: runners[key](**feed), shapes, **options)


def edited(model, tmp_path, name, **changes):
    folder = shutil.copytree(model.folder, tmp_path / "edited")
    (folder / name).write_text(json.dumps(json.loads((folder / name).read_text()) | changes))
    return folder


def rope(kind, **parameters):
    return {"rope_parameters": {"rope_type": kind, "rope_theta": 500.0, **parameters}}


VERSION_4 = {"rope_parameters": "absent", "layer_types": "absent", "dtype": "absent", "torch_dtype": "bfloat16"}
# fmt: off
FAMILIES = {
    "llama": {"attention_bias": True, "mlp_bias": True, "dtype": "float16", "shards": 2},
    "mistral": {"sliding_window": 9, "head_dim": 12, "dtype": "float32"},
    "qwen2": {"use_sliding_window": True, "sliding_window": 7, "max_window_layers": 1,
              "config_edits": VERSION_4 | {"rope_theta": 300.0, "rope_scaling": None}},
    "qwen3": {"head_dim": 16, "tie_word_embeddings": True},
    "gemma2": {"head_dim": 16, "query_pre_attn_scalar": 10, "sliding_window": 8, "attn_logit_softcapping": 2.0,
               "final_logit_softcapping": 9.0},
    "gemma3_text": {"head_dim": 16, "query_pre_attn_scalar": 12, "sliding_window": 8, "num_key_value_heads": 1,
                    "config_edits": VERSION_4 | {"sliding_window_pattern": 2, "_sliding_window_pattern": "absent",
                                                 "rope_theta": 900.0, "rope_local_base_freq": 50.0,
                                                 "rope_scaling": {"rope_type": "linear", "factor": 4.0}}},
    "phi3": {"partial_rotary_factor": 0.5, "sliding_window": 20, "original_max_position_embeddings": 256},
    "smollm3": {"num_hidden_layers": 3, "no_rope_layer_interval": 2},
}
ORIGINAL = {"original_max_position_embeddings": 64}
SCALINGS = {
    "llama3": rope("llama3", factor=4.0, low_freq_factor=1.0, high_freq_factor=4.0, **ORIGINAL),
    "dynamic": rope("dynamic", factor=2.0),
    "yarn": rope("yarn", factor=4.0, **ORIGINAL),
    "yarn-tuned": rope("yarn", factor=4.0, beta_fast=8, mscale=0.7, mscale_all_dim=1.2, truncate=False, **ORIGINAL),
}
# fmt: on


@pytest.mark.parametrize("family", FAMILIES)
def test_family(ferry, transformers, family):
    model = transformers.model(family, **FAMILIES[family])
    model.check_chat(ferry.convert(model.folder, "litertlm", "--context", "128").path)
    check_in_litert(model, ferry.convert(model.folder, "tflite", "--context", "100"))
    model.check_growing_cache(ferry, ferry.convert(model.folder, "onnx"))


@pytest.mark.parametrize("scaling", SCALINGS)
def test_rope_scaling(ferry, transformers, scaling):
    model = transformers.model(head_dim=16, **SCALINGS[scaling])
    check_in_litert(model, ferry.convert(model.folder, "tflite"))


def test_longrope(ferry, transformers):
    def model_with(original):
        factors = rope("longrope", short_factor=[1.0, 1.2, 1.5, 2.0], long_factor=[1.5, 3.0, 5.0, 8.0])
        return transformers.model("phi3", original_max_position_embeddings=original, **factors)

    near, far = model_with(128), model_with(16)
    check_in_litert(near, ferry.convert(near.folder, "tflite"))
    far.check_growing_cache(ferry, ferry.convert(far.folder, "onnx"))
    assert "change after 128 tokens" in ferry.refuse(near.folder, "litertlm", "--context", "256")


@pytest.mark.parametrize("kind", ["metaspace", "prepend", "replace"])
def test_sentencepiece_tokenizers(ferry, transformers, kind):
    model = transformers.model(tokenizer=kind)
    assert " " in model.text.strip()
    model.check_chat(ferry.convert(model.folder, "litertlm").path)


def test_templates_with_python_methods(ferry, transformers):
    template = """{% for m in messages %}
    {% generation %}<|turn|>{{ m.get('role').upper() }} {{ m.get('name', 'x.strip()').title() }}{% endgeneration %}
    {% set words = m.content.replace('the', 'a').rstrip('.?').split(' ') %}
{{ '+'.join(words[::-1]) }} {{ 'A' if m.get('tool') is none }}{{ 'B' if tools is not none }}
{{ 'D' if tools is iterable }}{{ 'E' if m.role is iterable }}{{ 'C' if m.content.lower().startswith('who') }}
    {% for key, value in {'a': 1}.items() %}{{ key ~ value }}{% endfor %}<|end|>
{% endfor %}
{{ eos_token }}
"""
    model = transformers.model(template=template)
    model.check_chat(ferry.convert(model.folder, "litertlm").path)


def test_later_message_continues_after_the_stop_token(ferry, transformers):
    thinks = "{{ '<think>' if loop.last and m.role == 'assistant' }}{{ '<|turn|>' + m.role"
    model = transformers.model(template=TEMPLATE.replace("{{ '<|turn|>' + m.role", thinks))
    later = {"role": "user", "content": "And then?"}
    turns = talk(ferry.convert(model.folder, "litertlm").path, [], [MESSAGES[1], later])
    assert turns[1]["rendered"] == "\n<|turn|>user\nAnd then?<|end|>\n<|turn|>assistant\n"


@pytest.mark.parametrize(("mode", "share", "tolerance"), [("dynamic", 0.4, 0.1), ("int4", 0.3, 0.6)])
def test_quantized_weights_are_stored_once(ferry, transformers, mode, share, tolerance):
    model = transformers.model(hidden_size=128, intermediate_size=512, tie_word_embeddings=True, dtype="float32")
    result = ferry.convert(model.folder, "tflite", "--quantize", mode)
    assert result.report["bytes"] < share * (model.folder / "model.safetensors").stat().st_size
    check_in_litert(model, result, tolerance=tolerance)
    assert talk(ferry.convert(model.folder, "litertlm", "--quantize", mode).path, [], MESSAGES[1:])[0]["text"]


def test_smallest_model(ferry, transformers):
    """It is small enough to be a seed for the fuzzer."""
    sizes = {"hidden_size": 4, "intermediate_size": 3, "num_attention_heads": 2, "num_hidden_layers": 1}
    model = transformers.model(tie_word_embeddings=True, **sizes)
    check_in_litert(model, ferry.convert(model.folder, "tflite"))


def test_gpu(ferry, transformers):
    model = transformers.model("mistral", sliding_window=9, num_hidden_layers=1)
    result = ferry.convert(model.folder, "tflite", "--target", "gpu", "--context", "128")
    assert not result.report["warnings"]
    check_in_litert(model, result)
    feed = {end["name"]: noise(*end["shape"]) for end in result.report["inputs"]}
    feed |= {"tokens": np.int32([[7]]), "input_pos": np.int32([21])}
    flags = ("--signature", "decode", "--context", "128")
    expected = ferry.run(ferry.convert(model.folder, "tflite", "--target", "gpu", *flags), feed).named()
    assert ferry.check_on_gpu(model.folder, *flags, inputs=feed, expected=expected).run.accelerated


@pytest.mark.parametrize(("batch", "lengths", "capacity"), [(1, [6], 9), (1, [6], 4), (2, [6, 4], 9), (2, [6, 4], 4)])
@pytest.mark.may_be_refused_by("ncnn")
def test_group_query_attention_updates_its_cache_without_selects(ferry, target, batch, lengths, capacity):
    step = 2 if batch == 1 else 1  # ONNX Runtime takes several tokens after a past only for one entry
    model = onnx_model(
        f"""(float[{batch},{step},32] q, float[{batch},{step},16] k, float[{batch},1,{capacity},16] past,
        int32[{batch}] last) => (float[] y, float[] keys, float[] values) {{
        y, keys, values = com.microsoft.GroupQueryAttention<num_heads=2, kv_num_heads=1>(
            q, k, k, past, past, last, total) }}""",
        total=np.int32(4 + step),
    )
    last = np.int32(lengths) - 3 + step
    past = noise(batch, 1, capacity, 16) * (np.arange(capacity) <= last[:, None] - step)[:, None, :, None]
    feed = {"q": noise(batch, step, 32), "k": noise(batch, step, 16), "past": past, "last": last}
    result = ferry.check(model, target, inputs=feed)
    if target == "tflite":
        assert result.report["ops"].get("DYNAMIC_UPDATE_SLICE" if batch == 1 else "GATHER")


def test_summary_and_inspection(ferry, llama, tmp_path):
    summary = ferry.cli("convert", llama.folder, "-o", tmp_path / "chat.litertlm", "--context", "200").stdout
    assert "signature  decode" in summary
    assert "signature  prefill_32" in summary
    assert "kv_cache_*, 4 in and 4 out" in summary
    assert "kv_cache_k_1" not in summary
    assert "--quantize int4" in summary
    found = ferry.inspect(tmp_path / "chat.litertlm")
    assert (found["format"], found["signatures"][0]) == ("litertlm", "decode")
    assert {entry["key"]: entry["text"] for entry in found["metadata"]}["context"] == "200"


def test_verify(ferry, llama, transformers):
    bundle = ferry.convert(llama.folder, "litertlm", "--verify")
    assert bundle.report["verification"]["topTokens"] == {"same": 8, "steps": 8}
    exported = ferry.convert(llama.folder, "onnx")
    assert ferry.convert(exported, "tflite", "--verify").report["verification"]["topTokens"]["same"] == 8
    other = transformers.model(tie_word_embeddings=True, hidden_size=64, **rope("default"))
    assert "logits does not match" in ferry.cli("verify", other.folder, bundle.path).stdout


def test_folder_of_the_download_cache(ferry, llama, tmp_path):
    blobs, snapshot = shutil.copytree(llama.folder, tmp_path / "blobs"), tmp_path / "snapshots/main"
    snapshot.mkdir(parents=True)
    for file in blobs.iterdir():
        (snapshot / file.name).symlink_to(f"../../blobs/{file.name}")
    linked, plain = (ferry.convert(folder, "litertlm").path for folder in (snapshot, llama.folder))
    assert linked.read_bytes() == plain.read_bytes()


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"model_type": "mamba"}, "of the type mamba"),
        ({"architectures": ["LlamaForSequenceClassification"]}, "LlamaForSequenceClassification"),
        ({"residual_multiplier": 0.2}, "residual_multiplier"),
        ({"quantization_config": {"bits": 4}}, "quantized already"),
        ({"hidden_act": "relu2"}, "relu2"),
        (rope("spiral"), "spiral"),
        ({"num_hidden_layers": 1}, "model.layers.1.input_layernorm.weight"),
        ({"num_hidden_layers": 3}, "lack the tensor model.layers.2"),
        ({"intermediate_size": 97}, "config.json calls for [97,64]"),
        ({"num_key_value_heads": 0}, "num_key_value_heads"),
    ],
)
def test_unknown_configuration_is_refused_by_name(ferry, llama, tmp_path, changes, named):
    assert named in ferry.refuse(edited(llama, tmp_path, "config.json", **changes), "litertlm")


@pytest.mark.parametrize(
    ("name", "change", "advice"),
    [
        ("model.safetensors", lambda file: file.rename(file.with_name("pytorch_model.bin")), "save_pretrained"),
        ("model.safetensors", lambda file: file.write_bytes(file.read_bytes()[:-1]), "truncated"),
        ("model.safetensors", lambda file: file.write_text("version https://git-lfs"), "git lfs pull"),
        ("tokenizer.json", lambda file: file.unlink(), "needs the file tokenizer.json"),
        ("chat_template.jinja", lambda file: file.unlink(), "no chat template"),
        ("chat_template.jinja", lambda file: file.write_text("{{ bos_token.zfill(3) }}"), ".zfill()"),
    ],
)
def test_unusable_file_is_refused_with_advice(ferry, llama, tmp_path, name, change, advice):
    folder = shutil.copytree(llama.folder, tmp_path / "changed")
    change(folder / name)
    assert advice in ferry.refuse(folder, "litertlm")


def test_options_that_do_not_fit(ferry, llama):
    assert "--context 128" in ferry.refuse(llama.folder, "litertlm", "--context", "127", status=2)
    assert "grows" in ferry.refuse(llama.folder, "onnx", "--context", "128", status=2)
    assert "--to tflite" in ferry.refuse(llama.folder, "litertlm", "--signature", "decode", status=2)
    assert "Hugging Face folder" in ferry.refuse(ferry.convert(llama.folder, "onnx"), "litertlm")
