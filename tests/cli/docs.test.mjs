// The manual's commands run, its links lead somewhere, and its operator page is current.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { operatorsPage } from "../../scripts/lib/operators.mjs";
import { filesUnder } from "../../scripts/lib/process.mjs";
import { writeChatModel } from "../../scripts/models/chat.mjs";
import { convolutions, writeFiles } from "../../scripts/models/convolutions.mjs";
import { node, onnxModel } from "../../scripts/models/onnx.mjs";
import { encode, npy } from "../../scripts/models/wire.mjs";
import { cliPath, example, newFolder, noisyPng, root } from "../support/hosts.mjs";
import { teachableMachineZip } from "../support/teachable_machine.mjs";

const pages = ["README.md", ...filesUnder(["docs"], /\.md$/)];
const textOf = (page) => fs.readFileSync(path.join(root, page), "utf8");

function ultralyticsExport() {
  const metadata = Object.entries({ task: "classify", stride: "1", imgsz: "[1, 1]", names: "{0: 'red'}" });
  const model = onnxModel({ images: [1, 3, 1, 1] }, { output0: [1, 3] }, [node("Flatten", ["images"], "output0")]);
  return Buffer.concat([model, encode({ 14: metadata.map(([key, value]) => ({ 1: key, 2: value })) })]);
}

/** A folder with every file that the examples name. */
function examplesFolder() {
  const [folder, size, model] = [newFolder(), { layers: 1, channels: 3 }, fs.readFileSync(example)];
  const caffe = convolutions.caffe(size);
  writeFiles(folder, {
    "model.onnx": model,
    "best.onnx": ultralyticsExport(),
    "frozen.pb": convolutions.graphdef(size)["model.pb"],
    "deploy.prototxt": caffe["model.prototxt"],
    "net.caffemodel": caffe["model.caffemodel"],
    "labels.txt": [..."0123456789"].join("\n"),
    "tm-my-image-model.zip": teachableMachineZip(["Cat", "Dog"]),
    "x.npy": npy([1, 3, 32, 32]),
  });
  writeFiles(path.join(folder, "examples"), { "classifier.onnx": model });
  writeFiles(path.join(folder, "photos"), { "a.png": noisyPng(1), "b.png": noisyPng(2) });
  writeFiles(path.join(folder, "saved_model"), convolutions.savedmodel(size));
  writeFiles(path.join(folder, "web_model"), convolutions.tfjs(size));
  writeChatModel(path.join(folder, "smollm2"), { layers: 1, hidden: 64, mlp: 64, vocabulary: 32 });
  return folder;
}

for (const page of pages) {
  const blocks = [...textOf(page).matchAll(/```sh\n(.*?)```/gs)].map(([, block]) => block.replaceAll("\\\n", ""));
  const commands = blocks.flatMap((block) => block.match(/^tensorferry .*/gm) ?? []);
  if (commands.length === 0) continue;
  test(`the commands of ${page} run`, () => {
    const cwd = examplesFolder();
    for (const command of commands) {
      const script = command.replace("tensorferry", '"$0" "$1"');
      const { status, stderr } = spawnSync("sh", ["-c", script, process.execPath, cliPath], { cwd, encoding: "utf8" });
      assert.equal(status, 0, `${command}\n${stderr}`);
    }
  });
}

test("links lead to files and headings that are there", () => {
  const anchorOf = (heading) =>
    heading
      .toLowerCase()
      .replace(/^#+ |[^\w -]/g, "")
      .replaceAll(" ", "-");
  const broken = pages.flatMap((page) =>
    [...textOf(page).matchAll(/\]\((?!https:)([^)# ]*)#?([^) ]*)\)/g)].flatMap(([link, file, anchor]) => {
      const target = file ? path.join(path.dirname(page), file) : page;
      const hasAnchor = () =>
        textOf(target)
          .match(/^#+ .*/gm)
          .map(anchorOf)
          .includes(anchor);
      return fs.existsSync(path.join(root, target)) && (!anchor || hasAnchor()) ? [] : [`${page}: ${link}`];
    }),
  );
  assert.deepEqual(broken, []);
});

test("the operator page is what `npm run operators` writes", async () => {
  assert.equal(textOf("docs/operators.md"), await operatorsPage());
});
