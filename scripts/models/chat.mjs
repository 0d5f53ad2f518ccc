// A Llama of any size as transformers saves it, with noise for weights.
import fs from "node:fs";
import path from "node:path";
import { writeFiles } from "./convolutions.mjs";
import { noise } from "./wire.mjs";

/** @typedef {{ layers: number, hidden: number, mlp: number, vocabulary: number }} Sizes */

const headSize = 64;

/**
 * @param {Sizes} sizes
 * @returns {[name: string, shape: number[]][]}
 */
function tensorsOf({ layers, hidden, mlp, vocabulary }) {
  const layer = Object.entries({
    input_layernorm: [hidden],
    post_attention_layernorm: [hidden],
    ...Object.fromEntries([..."qkvo"].map((letter) => [`self_attn.${letter}_proj`, [hidden, hidden]])),
    "mlp.gate_proj": [mlp, hidden],
    "mlp.up_proj": [mlp, hidden],
    "mlp.down_proj": [hidden, mlp],
  });
  const shapes = { "model.embed_tokens": [vocabulary, hidden], "model.norm": [hidden], lm_head: [vocabulary, hidden] };
  for (let index = 0; index < layers; index++)
    Object.assign(shapes, Object.fromEntries(layer.map(([name, shape]) => [`model.layers.${index}.${name}`, shape])));
  return Object.entries(shapes).map(([module, shape]) => [`${module}.weight`, shape]);
}

/**
 * @param {string} file
 * @param {ReturnType<typeof tensorsOf>} tensors
 */
function writeSafetensors(file, tensors) {
  let end = 0;
  const entries = tensors.map(([name, shape]) => {
    const begin = end;
    end += shape.reduce((a, b) => a * b, 2);
    return [name, { dtype: "BF16", shape, data_offsets: [begin, end] }];
  });
  const header = Buffer.from(JSON.stringify(Object.fromEntries(entries)));
  fs.writeFileSync(file, Buffer.concat([new Uint8Array(BigUint64Array.of(BigInt(header.length)).buffer), header]));
  const upperHalves = new Uint16Array(noise([1 << 22]).buffer).filter((_, index) => index % 2 === 1);
  const chunk = new Uint8Array(upperHalves.buffer);
  for (let left = end; left > 0; left -= chunk.length) fs.appendFileSync(file, chunk.subarray(0, left));
}

/**
 * Returns its files, config.json first.
 * @param {string} folder
 * @param {Sizes} sizes
 */
export function writeChatModel(folder, sizes) {
  const config = {
    model_type: "llama",
    num_hidden_layers: sizes.layers,
    hidden_size: sizes.hidden,
    intermediate_size: sizes.mlp,
    num_attention_heads: sizes.hidden / headSize,
    vocab_size: sizes.vocabulary,
    eos_token_id: 0,
  };
  const files = writeFiles(folder, {
    "config.json": JSON.stringify(config),
    "tokenizer.json": JSON.stringify({ model: { type: "WordLevel", vocab: { word: 0 }, unk_token: "word" } }),
    "chat_template.jinja": "{% for message in messages %}{{ message.content }}{% endfor %}",
  });
  const weights = path.join(folder, "model.safetensors");
  writeSafetensors(weights, tensorsOf(sizes));
  return [...files, weights];
}
