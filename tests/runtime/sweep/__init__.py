"""Runs each row of each runtime's kernel table in that runtime, at its edges, against NumPy or ONNX Runtime.

There is one test for each runtime, op and element type that `tensorferry ops --json` lists. It builds models from the
recipes that name its op, and fails if a result is wrong or if no model's file has that call. A refusal is no failure.

    pytest tests/runtime/sweep                                 # a seeded part, as in CI
    pytest tests/runtime/sweep --sweep                         # every case: `npm run sweep`
    pytest tests/runtime/sweep --sweep -k circle-              # one runtime: onnx, tflite, micro, gpu, circle or ms
    pytest tests/runtime/sweep --sweep -k circle-SOFTMAX-      # one op
    pytest tests/runtime/sweep --sweep -k circle-SOFTMAX-qint8 # one element type; q is for quantized

The files of a case that fails stay in build/sweep/TEST, with its inputs and both results in an .npz file.

    elements.py       element types, and the numbers that fill a tensor
    recipes.py        what a recipe is, and the two formats in which its model is built
    lite_recipes.py   TFLite operators, with their meaning in NumPy
    onnx_recipes.py   ONNX nodes, whose meaning is ONNX Runtime's
    whole_models.py   models with state, fused layers or containers
    edges.py          the sizes, scales and surroundings that a recipe is run in
    cases.py          a recipe at an edge: the model, its feeds and the expected results
"""
