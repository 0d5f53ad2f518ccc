#include "formats/mindspore/read/tensors.h"

#include <algorithm>

#include "formats/import/flatbuffer_attributes.h"
#include "formats/mindspore/data_types.h"
#include "formats/mindspore/read/compression.h"

namespace ferry::mindspore {
namespace {

// What only the nodes can tell about a tensor.
struct Usage {
  const fb::Node* reader = nullptr;
  size_t slot = 0;
  bool isQuantized = false;
};

std::vector<Usage> usagesIn(const fb::MetaGraph& graph) {
  std::vector<Usage> usages(itemsOf(graph.tensors()).size());
  for (const fb::Node* node : itemsOf(graph.nodes())) {
    const Ints inputs = intsOf(node->inputs());
    for (const Ints& indices : {inputs, intsOf(node->outputs())})
      for (const int64_t index : indices) {
        itemAt(graph.tensors(), index, "tensor");
        usages[index].isQuantized |= node->quant_type() != fb::QuantType::None;
      }
    for (size_t slot = 0; slot < inputs.size(); ++slot)
      if (Usage& usage = usages[inputs[slot]]; !usage.reader) usage = {node, slot, usage.isQuantized};
  }
  return usages;
}

// Each element, with `change` applied to it. `change` also gets the element's position.
Constant mapped(const Constant& source, std::function<float(float, int64_t)> change) {
  const int64_t rowSize = source.shape().empty() ? 1 : source.count() / source.shape()[0];
  const auto rows = [=, change = std::move(change)](int64_t begin, int64_t end) {
    const Tensor given = (source.shape().empty() ? source : source.rows(begin, end)).load().converted(DType::Float32);
    const Tensor changed(DType::Float32, given.shape());
    for (int64_t i = 0; i < given.count(); ++i)
      changed.as<float>()[i] = change(given.as<float>()[i], (begin * rowSize) + i);
    return changed;
  };
  return Constant::computed(DType::Float32, source.shape(), rows);
}

class TensorReader {
 public:
  TensorReader(const ModelFile& file, const FlatbufferFile& buffer, const fb::MetaGraph& graph)
      : file_(file), buffer_(buffer), graph_(graph) {}

  ListedTensor list(const fb::Tensor& tensor, const Usage& usage, std::string name) const {
    refuseUnknownFields(tensor);
    ListedTensor listed{.name = std::move(name)};
    const DType dtype = dtypeOf(tensor.data_type());
    if (dtype == DType::Other) return listed;
    const Ints sizes = intsOf(tensor.dims());
    const SourcePtr bytes = bytesOf(tensor);
    const bool isEmpty = tensor.role() == fb::TensorRole::Constant && contains(sizes, 0);
    if (bytes->size() > 0 || isEmpty) {
      listed.constant = constantOf(tensor, usage, bytes);
      listed.declared = listed.constant->type();
      if (listed.constant->dtype() != dtype) {
        listed.storedType = nameOf(dtype);
        if (tensor.compression() != fb::Compression::Entropy)
          listed.declared = listed.declared->withElement(elementOf(tensor, usage));
      }
      return listed;
    }
    Shape shape;
    for (const int64_t size : sizes) shape.push_back(size < 0 ? Dim::symbol() : size);
    const Element element = elementOf(tensor, usage);
    listed.declared = tensor.dims() ? Type(element, shape) : Type::unranked(element);
    return listed;
  }

 private:
  void refuseUnknownFields(const fb::Tensor& tensor) const {
    const FlatbufferFields fields(buffer_, fb::MetaGraphBinarySchema::data());
    NodeAttributes unknown;
    fields.addUnknown(unknown, "Tensor", &tensor, "");
    if (!itemsOf(tensor.quantization()).empty())
      fields.addUnknown(unknown, "QuantParam", tensor.quantization()->Get(0), "quantization.");
    unknown.refuseUnread();
  }

  SourcePtr bytesOf(const fb::Tensor& tensor) const {
    if (itemsOf(tensor.external()).empty()) return buffer_.payload(tensor.data());
    const fb::ExternalData& place = *tensor.external()->Get(0);
    return rangeOf(file_.companion(stringOf(place.location())), place.offset(), place.length());
  }

  // Some converters give every tensor scale 1 and zero point 0, which is no quantization.
  Element elementOf(const fb::Tensor& tensor, const Usage& usage) const {
    const DType dtype = dtypeOf(tensor.data_type());
    const auto& entries = itemsOf(tensor.quantization());
    if (!isInteger(dtype) || entries.empty() || !itemsOf(tensor.clusters()).empty()) return dtype;
    Quantization parameters;
    for (const fb::QuantParam* entry : entries) {
      // The runtime corrects only weights with several scales, and ignores a correction out of range.
      const float correction = entry->variance_correction();
      parameters.scales.push_back(entry->scale() *
                                  (entries.size() > 1 && correction > 0 && correction <= 10 ? correction : 1));
      parameters.zeroPoints.push_back(entry->zero_point());
    }
    if (parameters == Quantization{{1}, {0}} && !(usage.isQuantized && byteSize(dtype) == 1)) return dtype;
    if (parameters.isPerAxis()) parameters.axis = channelAxisOf(intsOf(tensor.dims()), entries.size(), usage);
    return {dtype, std::move(parameters)};
  }

  // The file does not store the axis of its scales, so it follows from the node that reads the tensor.
  int64_t channelAxisOf(const Ints& sizes, int64_t channels, const Usage& usage) const {
    const int64_t last = std::ssize(sizes) - 1;
    const int64_t axis = usage.reader ? impliedAxis(*usage.reader, usage.slot, last) : 0;
    for (const int64_t candidate : {axis, int64_t{0}})
      if (candidate >= 0 && candidate <= last && sizes[candidate] == channels) return candidate;
    invalid("it has ", channels, " scales for the shape ", sizes);
  }

  int64_t impliedAxis(const fb::Node& node, size_t slot, int64_t last) const {
    if (!node.primitive()) return 0;
    if (const auto* product = node.primitive()->value_as_MatMulFusion(); product && slot < 2)
      return (slot == 0 ? product->transpose_a() : !product->transpose_b()) ? last : last - 1;
    if (const auto* cast = node.primitive()->value_as_QuantDTypeCast()) return cast->axis();
    if (primitiveOf(node) == fb::Kind::Gather && node.inputs()->size() > 2) {
      const fb::Tensor& axis = *graph_.tensors()->Get(node.inputs()->Get(2));
      const int64_t given = Constant(dtypeOf(axis.data_type()), {1}, bytesOf(axis)).ints()[0];
      return resolveAxis(given, last + 1);
    }
    const std::string version = stringOf(graph_.version());
    const bool isOld =
        version.starts_with("MindSpore Lite 1.") && version.size() == 20 && version < "MindSpore Lite 1.8";
    return primitiveOf(node) == fb::Kind::Conv2dTransposeFusion && !isOld ? last : 0;
  }

  Constant constantOf(const fb::Tensor& tensor, const Usage& usage, const SourcePtr& bytes) const {
    const Ints sizes = intsOf(tensor.dims());
    const Element element =
        tensor.compression() == fb::Compression::Entropy ? DType::Float32 : elementOf(tensor, usage);
    Constant stored =
        isCompressed(tensor) ? decompressed(tensor, element, sizes, bytes) : Constant(element, sizes, bytes);
    if (stored.count() == 0) return stored;
    if (const auto& clusters = itemsOf(tensor.clusters()); !clusters.empty() && element == DType::Int8) {
      std::vector<float> centres(clusters.begin(), clusters.end());
      centres.resize(256);
      return mapped(stored, [centres](float index, int64_t) { return centres[static_cast<size_t>(index + 128)]; });
    }
    return element.isPerAxis() ? withMeans(stored, tensor) : stored;
  }

  // An offset that is no whole number of steps leaves the weights as floats.
  static Constant withMeans(const Constant& stored, const fb::Tensor& tensor) {
    std::vector<float> means;
    for (const fb::QuantParam* entry : *tensor.quantization()) means.push_back(entry->mean_correction());
    if (std::ranges::count(means, 0) == std::ssize(means)) return stored;
    const int64_t stride = denseStrides(stored.shape())[stored.element().quantization->axis];
    return mapped(stored,
                  [=](float value, int64_t position) { return value + means[position / stride % std::ssize(means)]; });
  }

  const ModelFile& file_;
  const FlatbufferFile& buffer_;
  const fb::MetaGraph& graph_;
};

}  // namespace

std::vector<ListedTensor> listTensors(const ModelFile& file, const FlatbufferFile& buffer, const fb::MetaGraph& graph) {
  const TensorReader reader(file, buffer, graph);
  const std::vector<Usage> usages = usagesIn(graph);
  std::vector<ListedTensor> tensors;
  for (const fb::Tensor* tensor : itemsOf(graph.tensors())) {
    std::string name = stringOf(tensor->name());
    if (name.empty()) name = text("tensor_", tensors.size());
    try {
      tensors.push_back(reader.list(*tensor, usages[tensors.size()], name));
    } catch (const Error& error) {
      if (!error.blamesModel()) throw;
      fail(error.code, "the tensor ", name, ": ", error.message);
    }
  }
  return tensors;
}

}  // namespace ferry::mindspore
