"""Keeps the tests' small models as seeds, in the form that tests/fuzz/convert_fuzzer.cpp reads."""

import hashlib
import json
import zipfile
from pathlib import Path

FOLDER = Path(__file__).parents[3] / "build" / "seeds"
COMPANIONS = {".bin", ".caffemodel", ".data", ".h5", ".prototxt", ".weight"}
MOST_BYTES = 32 << 10


def unpacked_program(archive):
    """A .pt2 as its folder, since a change of length breaks a zip, and without the bulk that no reader looks at."""
    unread = {"requires_grad", "is_hop_single_tensor_return", "is_param", "torch_fn", "stack_trace", "from_node"}

    def lean(members):
        return {key: value for key, value in members.items() if key not in unread}

    files = {}
    with zipfile.ZipFile(archive) as entries:
        for entry in entries.namelist():
            name, content = entry.partition("/")[2], entries.read(entry)
            if name.endswith(".json"):
                content = json.dumps(json.loads(content, object_hook=lean), separators=(",", ":")).encode()
            if "sample_inputs" not in name:
                files[name] = content
    return files


def write_seed(format, files, is_folder):
    if sum(map(len, files.values())) > MOST_BYTES:
        return
    seed = b"\n@file \n" if is_folder else b""
    seed += b"".join(f"\n@file {name}\n".encode() + content for name, content in files.items())
    (FOLDER / format).mkdir(parents=True, exist_ok=True)
    (FOLDER / format / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


def keep_seed(format, model):
    if model.suffix == ".pt2":
        write_seed(format, unpacked_program(model), is_folder=True)
    if model.is_dir():
        folder, files = model, sorted(path for path in model.rglob("*") if path.is_file())
    else:
        folder = model.parent
        files = [model, *sorted(path for path in folder.iterdir() if path.suffix in COMPANIONS and path != model)]
        if model.suffix == ".param":
            files = [model, model.with_suffix(".bin")]
    if sum(path.stat().st_size for path in files) <= MOST_BYTES:
        write_seed(format, {path.relative_to(folder): path.read_bytes() for path in files}, model.is_dir())
