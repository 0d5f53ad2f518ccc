// The converter as hosts see it: files and JSON options in, JSON and byte streams out. Failures throw Error.
//
// `model` names a file or a folder in `files`. Options are those of docs/api.md:
//   to: "tflite" | "circle" | "ms" | "onnx"     outputName: the output's file name, which companions are named after
//   inputShapes: {name: [1, null, 3]}           null leaves an axis dynamic; the name "" means the only input
//   dims: {batch: 1}                            inputs, outputs, bypass: [names]
//   rename: {old: new}                          ioLayout: "nhwc" | "nchw" | {name: "nhwc"}
//   signature, state, opset, target, dequantize, quantize, ioType, keepFloat, maxError, mean, std, normalize, verify
//   data, calibration, labels: the name of a file or folder in `extras`, which lists a folder at any depth
//
// A message, such as a warning, is a list of texts and {option, value?}, for the host to spell.
// A tensor is described as {name, type: "float32", shape: [1, "batch", null] | null, quantization?}.
#pragma once

#include <optional>

#include "base/error.h"
#include "base/task.h"

namespace ferry {

struct Conversion {
  // {from, to, inputs: [tensor], outputs: [tensor], sourceOps: {op: count}, ops: {op: count}, transposes, opaqueOps,
  //  warnings: [message], sourceBytes, bytes, files: [{name, bytes}], origins: {result node: [source nodes]},
  //  quantization?: {error, outputs: [{name, error, worstPart?, cosine, top1?}], floatNodes: [name],
  //    layers: [{node, error}], samples, files, skippedFiles: [name]},
  //  verification?: as from verify,
  //  registration?: [line of code]}
  std::string report;
  // The model, then any companions to save beside it. They read from the source files for as long as they live.
  std::vector<NamedFile> files;
};

// The files must outlive the task.
Task<Conversion> convert(const FileSet& files, std::string model, std::string options, const FileSet* extras = nullptr);

// {matches, measure: "largest" | "l2", tolerance, samples, files, skippedFiles: [name], message,
//  outputs: [{name, error}],  tensors: [{name, node, error}], firstMismatch: {node, tensor, error} | null}. An infinite
//  error is null.
Task<std::string> verify(const FileSet& files, std::string source, const FileSet& convertedFiles, std::string converted,
                         std::string options, const FileSet* extras = nullptr);

struct Tried {
  // {samples, labels: [text], outputs: [{name, layout: "nchw" | "nhwc" | null, source: shape, result: shape}]}
  std::string report;
  std::vector<float> numbers;  // of each output in turn, the source's and then the result's
};

// Runs both models on one of the samples of `data`.
Tried tryOn(const FileSet& files, const std::string& source, const FileSet& convertedFiles,
            const std::string& converted, std::string_view options, const FileSet* extras, size_t sample);

// {format, bytes, signatures: [key], metadata: [{key, bytes, text?}], inputs: [tensor], outputs: [tensor],
//  ops: {op: count}, warnings: [message], problems: [{op, reason, nodes: [name]}], to?, convertible?,
//  graphs: [{name, inputs: [value], outputs: [value],
//    values: [{...tensor, constant, producer: node | null, users: [node], elements?, distribution?}],
//    nodes: [{name, op, attributes: {name: text}, inputs: [value | null], outputs: [value | null],
//      subgraphs: [graph], unused?, structural?, origins?: [name]}]}]}
// where value, node and graph are indices. With `to`, the problems include what that format cannot hold,
// also after `quantize`, which needs no calibration here.
// Small constants have `elements`, and those that the option `summarize` names a `distribution` too: see contents.h.
std::string inspect(const FileSet& files, const std::string& model, std::string_view options,
                    const FileSet* extras = nullptr);

// {models: [name], model?: {entry, files: [name], missing: [name], wanted: [name]}, problem?: as from describeError,
//  samples: [name], labels: [name]}. `names` are those of all the files.
std::string survey(const FileSet& files, const std::vector<std::string>& names,
                   const std::optional<std::string>& entry);

// {formats: [{name, title, extension, reads: [op], writes: [op] | null, options: [name], profiles: {name: device}}]},
// narrowed by the options `from` and `to`.
std::string listOps(std::string_view options);

// {code, message, nodes: [name], missingFiles: [name]}
std::string describeError(const Error& error, const std::vector<std::string>& missingFiles = {});

}  // namespace ferry
