// TensorList and TensorArray. An array's content travels as its flow, so its handle is only a stand-in.
#include "ops/formulas/lists.h"

#include <algorithm>

#include "base/error.h"
#include "formats/tensorflow/ops/table.h"
#include "ops/formulas/segments.h"

namespace ferry::tensorflow {
namespace {

Alike alikeIn(const Call& c) { return c.step.listUse.isAlike ? Alike::Promised : Alike::Unknown; }

// A declared element shape only helps if it is complete. A scalar -1 is an unknown rank.
Value* withDeclaredShape(const Call& c, Value* list, size_t input) {
  if (!isUnwritten(list) || c[input]->rank() != 1) return list;
  const Shape shape = c.sizes(input);
  const bool isComplete = std::ranges::all_of(shape, [](const Dim& size) { return size.lowerBound() >= 0; });
  return isComplete ? withElementShape(c.b, list, shape) : list;
}

Value* withDeclaredShape(const Call& c, Value* list) {
  const std::optional<Ints> shape = c.attributes.shape("element_shape");
  const bool isComplete = shape && std::ranges::count(*shape, -1) == 0;
  return isComplete ? withElementShape(c.b, list, shapeOf(*shape)) : list;
}

Value* created(const Call& c, const Dim& length) {
  const DType dtype = c.attributes.dtype(c.attributes.has("dtype") ? "dtype" : "element_dtype");
  return newList(c.b, c.step.listUse.isJoined ? 0 : length, dtype);
}

Outputs createList(const Call& c) {
  Value* list = created(c, c.step.op == "EmptyTensorList" ? 0 : c.size(1));
  return c.step.listUse.isJoined ? list : withDeclaredShape(c, list, 0);
}

Outputs createArray(const Call& c) {
  Value* list = created(c, c.size(0));
  return Values{c.b.scalar(0), c.step.listUse.isJoined ? list : withDeclaredShape(c, list)};
}

Value* atLeast(const Call& c, Value* list, const Dim& length) {
  return resizeList(c.b, list, max(listLength(list), length));
}

Dim lengthFor(const Expr& indices) {
  return countsUpTo(indices, indices->dim(0)) ? indices->dim(0) : segmentCount(indices);
}

Value* written(const Call& c, Value* list) {
  if (c.step.listUse.isJoined) return appendItems(c.b, list, c[2], Alike::Promised);
  const bool grows = c.step.listUse.grows || c.attributes.flag("resize_if_index_out_of_bounds");
  return setItem(c.b, grows ? atLeast(c, list, c.size(1) + 1) : list, c[1], c[2], alikeIn(c));
}

Outputs push(const Call& c) {
  return c.step.listUse.isJoined ? appendItems(c.b, c[0], c[1], Alike::Promised)
                                 : pushItem(c.b, c[0], c[1], alikeIn(c));
}

Outputs pop(const Call& c) {
  const Dim last = listLength(c[0]) - 1;
  return Values{eraseItem(c.b, c[0], last), stackList(c.b, c[0]).narrow(0, last, 1).squeeze({0})};
}

Value* scattered(const Call& c, Value* list, const Expr& indices, const Expr& items, bool grows) {
  return scatterItems(c.b, grows ? atLeast(c, list, lengthFor(indices)) : list, indices, items, alikeIn(c));
}

Outputs scatterIntoNew(const Call& c) {
  return scattered(c, newList(c.b, c.count() > 3 ? c.size(3) : 0, c[0]->element()), c[1], c[0], true);
}

Value* gathered(const Call& c, Value* list) {
  const Expr all = stackList(c.b, list);
  return countsUpTo(c[1], all->dim(0)) ? all : all.apply(Gather(), {c[1]});
}

Value* joinedRows(const Call& c, Value* list) {
  return c.step.listUse.isJoined ? stackList(c.b, list) : concatList(c.b, list, 0);
}

Outputs length(const Call& c) { return sizeScalar(c.b, listLength(c[c.count() - 1]), DType::Int32); }

Outputs elementShape(const Call& c) {
  const Expr all = stackList(c.b, c[0]);
  return c.b.sizes(part(all->shape(), 1, all->rank()), c.attributes.dtype("shape_type", DType::Int32));
}

constexpr OpRow rows[] = {
    {"EmptyTensorList TensorListReserve", createList},
    {"TensorListFromTensor", [](const Call& c) -> Outputs { return c[0]; }},
    {"TensorListScatter TensorListScatterV2", scatterIntoNew},
    {"TensorListScatterIntoExistingList",
     [](const Call& c) -> Outputs { return scattered(c, c[0], c[2], c[1], true); }},
    {"TensorListSetItem", [](const Call& c) -> Outputs { return written(c, c[0]); }},
    {"TensorListPushBack", push},
    {"TensorListPopBack", pop, 0, "output_handle tensor"},
    {"TensorListResize", [](const Call& c) -> Outputs { return resizeList(c.b, c[0], max(c.size(1), 0)); }},
    {"TensorListGetItem", [](const Call& c) -> Outputs { return getItem(c.b, withDeclaredShape(c, c[0], 2), c[1]); }},
    {"TensorListGather", [](const Call& c) -> Outputs { return gathered(c, withDeclaredShape(c, c[0], 2)); }},
    {"TensorListStack", [](const Call& c) -> Outputs { return stackList(c.b, withDeclaredShape(c, c[0], 1)); }},
    {"TensorListConcat TensorListConcatV2", [](const Call& c) -> Outputs { return joinedRows(c, c[0]); }, 0,
     "tensor lengths"},
    {"TensorListLength TensorArraySizeV3", length},
    {"TensorListElementShape", elementShape},
    {"TensorArrayV3", createArray, 0, "handle flow"},
    {"TensorArrayWriteV3", [](const Call& c) -> Outputs { return written(c, c[3]); }},
    {"TensorArrayScatterV3",
     [](const Call& c) -> Outputs { return scattered(c, c[3], c[1], c[2], c.step.listUse.grows); }},
    {"TensorArrayReadV3", [](const Call& c) -> Outputs { return getItem(c.b, c[2], c[1]); }},
    {"TensorArrayGatherV3", [](const Call& c) -> Outputs { return gathered(c, withDeclaredShape(c, c[2])); }},
    {"TensorArrayConcatV3", [](const Call& c) -> Outputs { return joinedRows(c, c[1]); }, 0, "value lengths"},
};

}  // namespace

OpRows listRows() { return rows; }

}  // namespace ferry::tensorflow
