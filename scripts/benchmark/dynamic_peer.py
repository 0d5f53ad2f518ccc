"""dynamic_peer.py FLOAT.tflite OUTPUT: ai-edge-quantizer's dynamic int8 as a peer. See docs/benchmarks.md."""

import sys

from ai_edge_quantizer import quantizer, recipe

if __name__ == "__main__":
    source, output = sys.argv[1:]
    quantizer.Quantizer(source, recipe.dynamic_wi8_afp32()).quantize().export_model(output, overwrite=True)
