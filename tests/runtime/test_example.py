import subprocess
import sys

from harness.ferry import ROOT

EXAMPLE = ROOT / "examples/classifier.onnx"


def test_the_example_is_what_its_script_makes(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts/make_example.py", tmp_path / "made.onnx"], check=True)
    assert (tmp_path / "made.onnx").read_bytes() == EXAMPLE.read_bytes()


def test_the_example_converts(ferry, target):
    ferry.check(EXAMPLE, target)
