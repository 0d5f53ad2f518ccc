"""Runs models in one real runtime: `server.py FORMAT` serves one JSON request for each line of its input.

Each request runs in a forked child, so a runtime that aborts costs one test and not the run.
The syntax is Python 3.7's, the newest that the MindSpore Lite wheel supports.
"""

import importlib
import json
import os
import signal
import sys
from pathlib import Path

import numpy as np

TIMEOUT_SECONDS = 120


class Onnx:
    module = "onnxruntime"

    def __init__(self, library, path):
        options = library.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        self.session = library.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        self.inputs = [self.describe(value) for value in self.session.get_inputs()]
        self.outputs = [value.name for value in self.session.get_outputs()]

    @staticmethod
    def describe(value):
        dtype = value.type[len("tensor(") : -1]
        shape = [size if isinstance(size, int) else -1 for size in value.shape]
        return value.name, shape, {"float": "float32", "double": "float64"}.get(dtype, dtype)

    def run(self, arrays):
        return self.session.run(None, {name: array for (name, _, _), array in zip(self.inputs, arrays)})


class Tflite:
    module = "ai_edge_litert.interpreter"
    resolver = "AUTO"

    def __init__(self, library, path):
        resolver = library.OpResolverType[self.resolver]
        self.model = library.Interpreter(model_path=path, num_threads=1, experimental_op_resolver_type=resolver)
        inputs, outputs = self.model.get_input_details(), self.model.get_output_details()
        self.inputs = [(d["name"], d["shape_signature"].tolist(), np.dtype(d["dtype"]).name) for d in inputs]
        self.outputs = [d["name"] for d in outputs]
        self.input_indices, self.output_indices = [d["index"] for d in inputs], [d["index"] for d in outputs]
        self.ops = [op["op_name"] for op in self.model._get_ops_details()]
        self.quantized = any(d["quantization_parameters"]["scales"].size for d in self.model.get_tensor_details())
        self.shapes = None

    def run(self, arrays):
        if self.shapes != [array.shape for array in arrays]:
            self.shapes = [array.shape for array in arrays]
            for index, shape in zip(self.input_indices, self.shapes):
                self.model.resize_tensor_input(index, shape)
            self.model.allocate_tensors()
        for index, array in zip(self.input_indices, arrays):
            self.model.set_tensor(index, array)
        self.model.invoke()
        return [self.model.get_tensor(index) for index in self.output_indices]


class Builtin(Tflite):
    """LiteRT's own kernels, with no XNNPACK."""

    resolver = "BUILTIN_WITHOUT_DEFAULT_DELEGATES"


class Gpu:
    """LiteRT's WebGPU accelerator in float32, with the CPU for the ops that it leaves. Sizes must be fixed."""

    module = "ai_edge_litert.compiled_model"

    def __init__(self, library, path):
        from ai_edge_litert import interpreter
        from ai_edge_litert.gpu_options import GpuOptions
        from ai_edge_litert.hardware_accelerator import HardwareAccelerator
        from ai_edge_litert.options import Options

        on_cpu = Tflite(interpreter, path)  # which shows the order of the ends, and the ops
        self.inputs, self.outputs, self.ops, self.quantized = (
            on_cpu.inputs,
            on_cpu.outputs,
            on_cpu.ops,
            on_cpu.quantized,
        )
        options = Options(
            hardware_accelerators=HardwareAccelerator.GPU | HardwareAccelerator.CPU,
            gpu_options=GpuOptions(enforce_f32=True),
        )
        self.model = library.CompiledModel.from_file(path, options=options)
        self.signature = next(iter(self.model.get_signature_list()))
        self.accelerated = self.model.is_fully_accelerated()
        # The signature has a name of its own for each output, even where their tensors share one.
        ends = on_cpu.model.get_signature_runner(self.signature).get_output_details()
        keys = {end["index"]: key for key, end in ends.items()}
        self.output_keys = [keys[index] for index in on_cpu.output_indices]

    def run(self, arrays):
        inputs = {name: self.model.create_input_buffer_by_name(self.signature, name) for name, _, _ in self.inputs}
        outputs = {key: self.model.create_output_buffer_by_name(self.signature, key) for key in self.output_keys}
        for buffer, array in zip(inputs.values(), arrays):
            buffer.write(array.reshape(-1).view(np.int8))
        self.model.run_by_name(self.signature, inputs, outputs)
        details = self.model.get_output_tensor_details(self.signature)
        return [self.read(outputs[key], details[key]["shape"], details[key]["dtype"]) for key in self.output_keys]

    @staticmethod
    def read(buffer, shape, dtype):
        """As bytes, since the binding lacks some types."""
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        return np.asarray(buffer.read(size, np.int8), np.int8).view(dtype).reshape(shape)


class Micro:
    module = "tflite_micro.python.tflite_micro.runtime"
    also_imports = ("ai_edge_litert.schema_py_generated",)

    def __init__(self, library, path):
        from ai_edge_litert.schema_py_generated import Model

        self.model = library.Interpreter.from_file(path, arena_size=16 << 20)
        graph = Model.GetRootAs(Path(path).read_bytes()).Subgraphs(0)  # for the names, which its API does not show
        self.inputs = []
        for index in range(graph.InputsLength()):
            end = self.model.get_input_details(index)
            name = graph.Tensors(graph.Inputs(index)).Name().decode()
            self.inputs.append((name, end["shape"].tolist(), np.dtype(end["dtype"]).name))
        self.outputs = [graph.Tensors(graph.Outputs(index)).Name().decode() for index in range(graph.OutputsLength())]

    def run(self, arrays):
        for index, array in enumerate(arrays):
            self.model.set_input(array, index)
        self.model.invoke()
        return [self.model.get_output(index) for index in range(len(self.outputs))]


class Circle:
    module = "onert.native.libnnfw_api_pybind"
    also_imports = ("ai_edge_litert.schema_py_generated",)

    def __init__(self, library, path):
        from ai_edge_litert.schema_py_generated import Model

        self.library, self.path, self.shapes = library, path, None
        session = library.infer.nnfw_session(path, "cpu")
        # onert's Python API shows neither names nor which axes are dynamic, so those come from the file.
        graph = Model.GetRootAs(Path(path).read_bytes()).Subgraphs(0)
        self.inputs = []
        for index in range(session.input_size()):
            tensor = graph.Tensors(graph.Inputs(index))
            shape = [tensor.ShapeSignature(axis) for axis in range(tensor.ShapeSignatureLength())]
            shape = shape or [tensor.Shape(axis) for axis in range(tensor.ShapeLength())]
            self.inputs.append((tensor.Name().decode(), shape, np.dtype(session.input_tensorinfo(index).dtype).name))
        self.outputs = [graph.Tensors(graph.Outputs(index)).Name().decode() for index in range(graph.OutputsLength())]

    def prepare(self):
        self.session = self.library.infer.nnfw_session(self.path, "cpu")
        for index, shape in enumerate(self.shapes):
            info = self.session.input_tensorinfo(index)
            if shape and list(info.dims) != list(shape):
                info.rank, info.dims = len(shape), list(shape)
                self.session.set_input_tensorinfo(index, info)
        self.session.set_prepare_config(self.library.prepare_config.ENABLE_INTERNAL_OUTPUT_ALLOC)
        self.session.prepare()

    def run(self, arrays):
        if self.shapes != [array.shape for array in arrays]:
            self.shapes = [array.shape for array in arrays]
            self.prepare()
        for index, array in enumerate(arrays):
            self.session.set_input(index, array)
        self.session.run()
        return [np.array(self.session.get_output(index)) for index in range(self.session.output_size())]


class Ms:
    module = "mindspore_lite"

    def __init__(self, library, path):
        context = library.Context()
        context.target = ["cpu"]
        context.cpu.thread_num = 1
        self.model = library.Model()
        self.model.build_from_file(path, library.ModelType.MINDIR_LITE, context)
        self.inputs = [(t.name, list(t.shape), t.dtype.name.lower()) for t in self.model.get_inputs()]
        self.outputs = []  # known only after a run

    def run(self, arrays):
        tensors = self.model.get_inputs()
        if any(list(tensor.shape) != list(array.shape) for tensor, array in zip(tensors, arrays)):
            self.model.resize(tensors, [list(array.shape) for array in arrays])
            tensors = self.model.get_inputs()
        for tensor, array in zip(tensors, arrays):
            tensor.set_data_from_numpy(array)
        results = self.model.predict(tensors)
        self.outputs = [tensor.name for tensor in results]
        return [tensor.get_data_to_numpy().copy() for tensor in results]


class Mnn:
    module = "_mnncengine"  # the compiled part alone: the package's tools install a usage logger
    memory = 0  # Memory_Normal; the binding ignores a name

    def __init__(self, library, path):
        self.expr = expr = library._expr
        settings = {"backend": "CPU", "numThread": 1, "precision": "high", "memory": self.memory}
        self.manager = library._nn.create_runtime_manager([settings])
        dynamic, shape_mutable, rearrange = False, True, False
        modes = expr.Backend.CPU, expr.MemoryMode.Normal, expr.PowerMode.Normal, expr.PrecisionMode.High
        self.model = library._nn.load_module_from_file(
            self.manager, [], [], path, dynamic, shape_mutable, rearrange, *modes, 1
        )
        info = self.model.get_info()
        self.ends, self.outputs = info["inputs"], info["outputNames"]
        self.inputs = [(name, list(end.shape), self.type_of(end)) for name, end in zip(info["inputNames"], self.ends)]

    @staticmethod
    def type_of(value):
        name = repr(value.dtype).split(".")[-1]
        return {"float": "float32", "int": "int32"}.get(name, name)

    def given(self, end, array):
        expr, is_packed = self.expr, end.data_format == self.expr.NC4HW4
        # By address, since the binding refuses an array of int8.
        value = expr.const(array.ctypes.data, list(array.shape), expr.NCHW if is_packed else end.data_format, end.dtype)
        return expr.convert(value, expr.NC4HW4) if is_packed else value

    def taken(self, value):
        if value.data_format == self.expr.NC4HW4:
            value = self.expr.convert(value, self.expr.NCHW)
        return np.array(value.read()).reshape(value.shape) if value.size else np.zeros(value.shape, self.type_of(value))

    def run(self, arrays):
        results = self.model.onForward([self.given(end, array) for end, array in zip(self.ends, arrays)])
        if len(results) != len(self.outputs):
            raise ValueError("the run fails")
        return [self.taken(value) for value in results]


class MnnInLowMemory(Mnn):
    """Keeps compressed weights as integers, and quantizes what they multiply."""

    memory = 2  # Memory_Low


class Ncnn:
    """Takes arrays in the source's shapes, and gives each Mat with its batch first."""

    module = "ncnn"
    SIZE_KEYS = ((), ("0",), ("1", "0"), ("2", "1", "0"), ("2", "11", "1", "0"))  # by rank
    uses_bfloat16 = False

    def __init__(self, library, path):
        self.library, self.net = library, library.Net()
        self.net.opt.num_threads = 1
        self.net.opt.use_fp16_packed = self.net.opt.use_fp16_storage = self.net.opt.use_fp16_arithmetic = False
        self.net.opt.use_bf16_storage = self.uses_bfloat16
        if self.net.load_param(path) or self.net.load_model(str(Path(path).with_suffix(".bin"))):
            raise ValueError("the model does not load")
        self.inputs = [(name, [], None) for name in self.net.input_names()]  # blobs have neither shapes nor types
        self.outputs = self.net.output_names()
        self.ops = [layer.type for layer in self.net.layers()]
        self.sizes = {}
        for words in map(str.split, Path(path).read_text().splitlines()):
            if words[:1] == ["Input"]:
                given = dict(word.split("=") for word in words[5:])
                self.sizes[words[4]] = [int(given[key]) for key in self.SIZE_KEYS[len(given)]]

    def mat(self, name, array):
        array = np.atleast_1d(array).astype("int32" if array.dtype.kind in "iu" and array.itemsize >= 4 else "float32")
        sizes = self.sizes[name] or [-1] * (array.ndim - 1)
        if array.ndim == len(sizes):
            assert array.ndim != 4 or len(array) != 1, "an image must be a Mat of three axes"
            return self.library.Mat(array).clone()

        def fits(axis):
            return all(size in (-1, n) for size, n in zip(sizes, np.delete(array.shape, axis)))

        return self.library.Mat(array, batch_index=next(filter(fits, range(array.ndim)))).clone()

    def run(self, arrays):
        with self.net.create_extractor() as extractor:
            for (name, _, _), array in zip(self.inputs, arrays):
                extractor.input(name, self.mat(name, array))
            results = [extractor.extract(name) for name in self.outputs]
            if any(status or mat.empty() for status, mat in results):
                raise ValueError("an output is empty")
            return [np.array(mat.numpy(batch_index=0)) for _, mat in results]


class NcnnInBfloat16(Ncnn):
    """Stands for the 16-bit storage that ARM has by default."""

    uses_bfloat16 = True


RUNTIMES = {"onnx": Onnx, "tflite": Tflite, "builtin": Builtin, "gpu": Gpu, "micro": Micro, "circle": Circle, "ms": Ms}
RUNTIMES.update(mnn=Mnn, mnn_low=MnnInLowMemory, ncnn=Ncnn, ncnn16=NcnnInBfloat16)


def bind(model, feed):
    """Orders a feed as the model's inputs, and checks each array against the shape that the model declares."""
    names = [name for name, _, _ in model.inputs]
    if sorted(names) != sorted(feed):
        raise ValueError(f"the model's inputs are {names}, not {list(feed)}")
    for name, shape, _ in model.inputs:
        given = feed[name].shape
        if shape and (len(shape) != len(given) or any(size not in (-1, n) for size, n in zip(shape, given))):
            raise ValueError(f"input {name} is declared {shape} and must take {list(given)}")
    return [np.array(feed[name], dtype, order="C") for name, _, dtype in model.inputs]


def answer(model, feeds, folder):
    with np.load(folder / "inputs.npz") as data:
        for sample, names in enumerate(feeds):
            outputs = model.run(bind(model, {name: data[f"{sample}_{i}"] for i, name in enumerate(names)}))
            np.savez(folder / f"outputs{sample}.npz", *outputs)
    return {name: getattr(model, name, None) for name in ("inputs", "outputs", "ops", "quantized", "accelerated")}


def serve(runtime):
    library = importlib.import_module(runtime.module)
    # What each child would otherwise import again: NumPy's modules for .npz files, and the runtime's own.
    for module in ("zipfile", "encodings.cp437", *getattr(runtime, "also_imports", ())):
        importlib.import_module(module)
    for line in sys.stdin:
        request = json.loads(line)
        folder = Path(request["folder"])
        child = os.fork()
        if child == 0:
            signal.alarm(TIMEOUT_SECONDS)
            log = os.open(folder / "log", os.O_WRONLY | os.O_CREAT)
            os.dup2(log, 1)
            os.dup2(log, 2)
            try:
                reply = answer(runtime(library, request["model"]), request["feeds"], folder)
            except Exception as error:
                reply = {"error": repr(error)}
            (folder / "reply.json").write_text(json.dumps(reply))
            os._exit(0)
        print("reply", json.dumps({"status": os.waitpid(child, 0)[1]}), flush=True)


if __name__ == "__main__":
    serve(RUNTIMES[sys.argv[1]])
