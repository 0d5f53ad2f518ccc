"""`--target gpu` in LiteRT's WebGPU accelerator. Its shaders compile slowly in software, so the models are small."""

from harness import noise, onnx_model


def test_a_convolution_runs_wholly_on_the_gpu(ferry):
    model = onnx_model("(float[1,3,8,8] x) => (float[1,4,6,6] y) { y = Conv(x, w) }", w=noise(4, 3, 3, 3))
    assert ferry.check_on_gpu(model).run.accelerated


def test_what_the_gpu_lacks_runs_on_the_cpu(ferry):
    model = onnx_model("(float[1,9] x) => (int64[1] y) { e = Exp(x)  y = ArgMin<axis=1, keepdims=0>(e) }")
    assert not ferry.check_on_gpu(model).run.accelerated
