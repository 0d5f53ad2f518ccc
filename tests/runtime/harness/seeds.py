"""Keeps the tests' small models as seeds, in the form that tests/fuzz/convert_fuzzer.cpp reads."""

import hashlib
from pathlib import Path

FOLDER = Path(__file__).parents[3] / "build" / "seeds"
COMPANIONS = {".bin", ".caffemodel", ".data", ".prototxt"}
MOST_BYTES = 32 << 10


def keep_seed(format, model):
    if model.is_dir():
        folder, files = model, sorted(path for path in model.rglob("*") if path.is_file())
    else:
        folder = model.parent
        files = [model, *sorted(path for path in folder.iterdir() if path.suffix in COMPANIONS and path != model)]
    if sum(path.stat().st_size for path in files) > MOST_BYTES:
        return
    seed = b"\n@file \n" if model.is_dir() else b""
    seed += b"".join(f"\n@file {path.relative_to(folder)}\n".encode() + path.read_bytes() for path in files)
    (FOLDER / format).mkdir(parents=True, exist_ok=True)
    (FOLDER / format / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
