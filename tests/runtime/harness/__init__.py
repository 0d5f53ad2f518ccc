"""Converts generated models through the CLI, and runs the results in their real runtimes.

def test_conv(ferry, target):
    model = onnx_model("(float[1,3,8,8] x) => (float[1,4,6,6] y) { y = Conv(x, w) }", w=noise(4, 3, 3, 3))
    result = ferry.check(model, target)  # the same names, order, shapes, types and numbers
    assert result.path.stat().st_size < 2000

def test_refusal(ferry):
    assert "Det" in ferry.refuse(onnx_model("(float[2,2] x) => (float y) { y = Det(x) }"), "ms")
"""

from .ferry import Converted, Ferry
from .models import noise, onnx_model
from .runtimes import TARGETS, Run, RuntimeFailure, python_for

__all__ = ["TARGETS", "Converted", "Ferry", "Run", "RuntimeFailure", "noise", "onnx_model", "python_for"]
