"""edge_peer.py FLOAT.tflite OUTPUT [SAMPLES.npz]: ai-edge-quantizer as a peer. See docs/benchmarks.md.

With samples it gives int8, and otherwise dynamic int8.
"""

import sys

import numpy as np
from ai_edge_quantizer import qtyping, quantizer, recipe


def main(source: str, output: str, samples_file: str | None = None) -> None:
    peer = quantizer.Quantizer(source, recipe.static_wi8_ai8() if samples_file else recipe.dynamic_wi8_afp32())
    ranges = None
    if samples_file:
        for end in (qtyping.TFLOperationName.INPUT, qtyping.TFLOperationName.OUTPUT):  # floats, as ours are
            peer.update_quantization_recipe(".*", end, algorithm_key="no_quantize")
        stacks = dict(np.load(samples_file))
        samples = [dict(zip(stacks, arrays, strict=True)) for arrays in zip(*stacks.values(), strict=True)]
        ranges = peer.calibrate({"serving_default": samples})
    peer.quantize(ranges).export_model(output, overwrite=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
