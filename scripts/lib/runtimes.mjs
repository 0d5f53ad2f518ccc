// The real runtimes, in Python environments of their own.
import path from "node:path";
import { condaPrefix } from "./conda.mjs";
import { Failure, once, run, which } from "./process.mjs";

const testTools = [
  "pytest==9.2.0",
  "pytest-xdist==3.9.0",
  "onnx==1.20.1",
  "numpy==2.4.6",
  "pillow==12.1.0",
  "circle-schema==0.10.1",
  "tensorboard==2.22.0",
];

const liteRt = { prefix: "runtimes", python: "3.11", packages: ["ai-edge-litert==2.4.1"] };
const pyTorch = { prefix: "runtimes-pt2", python: "3.12", condaPackages: ["pytorch-cpu=2.10", "torchvision=0.25"] };
/** Mesa's Vulkan driver for CPUs, on which LiteRT's WebGPU accelerator runs with no GPU. */
const softwareVulkan = ["mesa-lavapipe=26.2", "libvulkan-loader=1.4"];

/** MindSpore Lite's newest wheel needs Python 3.7. PyTorch's wheel would bring gigabytes of CUDA with it. */
const runtimes = [
  { format: "onnx", prefix: "runtimes", python: "3.11", packages: ["onnxruntime==1.32.0"] },
  { format: "tflite", ...liteRt },
  { format: "gpu", ...liteRt, drivers: softwareVulkan },
  { format: "micro", prefix: "runtimes", python: "3.11", packages: ["tflite-micro==0.dev20261023182759"] },
  { format: "circle", prefix: "runtimes", python: "3.11", packages: ["onert==0.1.0"] },
  { format: "tensorflow", prefix: "runtimes", python: "3.11", packages: ["tensorflow-cpu==2.22.1"] },
  // Keras 3 and Keras 2. The second would otherwise bring the build of TensorFlow for GPUs.
  { format: "keras", prefix: "runtimes", python: "3.11", packages: ["--no-deps", "keras==3.16.0", "tf-keras==2.22.0"] },
  // The requirements of these two serve only a model downloader and tools, which the tests never import.
  { format: "ncnn", prefix: "runtimes", python: "3.11", packages: ["--no-deps", "ncnn==1.0.20261020"] },
  { format: "mnn", prefix: "runtimes", python: "3.11", packages: ["--no-deps", "MNN==3.6.1"] },
  { format: "litertlm", prefix: "runtimes", python: "3.11", packages: ["litert-lm-api==0.20.1"] },
  { format: "ms", prefix: "runtimes-ms", python: "3.7.12", packages: ["mindspore-lite==2.0.0", "numpy<1.22"] },
  { format: "pt2", ...pyTorch },
  { format: "huggingface", ...pyTorch, packages: ["transformers==5.17.0"] },
];

/**
 * Installs packages into an environment, and returns its Python.
 * @param {string} label
 * @param {{ prefix: string, python: string, packages?: string[], condaPackages?: string[], drivers?: string[] }} environment
 */
function install(label, { prefix: name, python: version, packages, condaPackages = [], drivers }) {
  if (drivers) condaPrefix(`${name}-${label}`, drivers);
  const prefix = condaPrefix(name, [`python=${version}`, ...condaPackages]);
  const python = which(["python"], path.join(prefix, "bin"));
  if (!python) throw new Failure(`The tests need Python ${version}: install micromamba, mamba or conda.`);
  if (!packages) return python;
  once(path.join(prefix, `${label}.installed`), packages.join(" "), () => {
    run([python, "-m", "pip", "install", "--quiet", "--root-user-action=ignore", ...packages]);
  });
  return python;
}

/** Returns the Python that runs the tests, and the formats whose runtime this platform cannot have. CI has them all. */
export function realRuntimes() {
  const python = install("tests", { prefix: "runtimes", python: "3.11", packages: testTools });
  const missing = runtimes.filter((runtime) => {
    try {
      install(runtime.format, runtime);
      return false;
    } catch (error) {
      if (process.env.CI || !(error instanceof Failure)) throw error;
      console.warn(`The ${runtime.format} runtime cannot be installed here, so its tests will be skipped.`);
      return true;
    }
  });
  return { python, missing: missing.map(({ format }) => format) };
}
