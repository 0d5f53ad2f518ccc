// TensorList and TensorArray. An array's content travels as its flow, so its handle is only a stand-in.
#include "ops/formulas/lists.h"

#include <algorithm>

#include "base/error.h"
#include "formats/tensorflow/ops/table.h"
#include "ops/formulas/segments.h"

namespace ferry::tensorflow {
namespace {

Alike alikeIn(const Reading& n) { return n.step.listUse.isAlike ? Alike::Promised : Alike::Unknown; }

// A declared element shape only helps if it is complete. A scalar -1 is an unknown rank.
Value* withDeclaredShape(const Reading& n, Value* list, size_t input) {
  if (!isUnwritten(list) || n[input]->rank() != 1) return list;
  const Shape shape = n.sizes(input);
  const bool isComplete = std::ranges::all_of(shape, [](const Dim& size) { return size.lowerBound() >= 0; });
  return isComplete ? withElementShape(n.b, list, shape) : list;
}

Value* withDeclaredShape(const Reading& n, Value* list) {
  const std::optional<Ints> shape = n.shape("element_shape");
  const bool isComplete = shape && std::ranges::count(*shape, -1) == 0;
  return isComplete ? withElementShape(n.b, list, shapeOf(*shape)) : list;
}

Value* created(const Reading& n, const Dim& length) {
  const DType dtype = n.dtype(n.has("dtype") ? "dtype" : "element_dtype");
  return newList(n.b, n.step.listUse.isJoined ? 0 : length, dtype);
}

Value* createList(const Reading& n) {
  Value* list = created(n, n.step.op == "EmptyTensorList" ? 0 : n.size(1));
  return n.step.listUse.isJoined ? list : withDeclaredShape(n, list, 0);
}

Values createArray(const Reading& n) {
  Value* list = created(n, n.size(0));
  return {n.b.scalar(0), n.step.listUse.isJoined ? list : withDeclaredShape(n, list)};
}

Value* atLeast(const Reading& n, Value* list, const Dim& length) {
  return resizeList(n.b, list, max(listLength(list), length));
}

Dim lengthFor(const Expr& indices) {
  return countsUpTo(indices, indices->dim(0)) ? indices->dim(0) : segmentCount(indices);
}

Value* written(const Reading& n, Value* list) {
  if (n.step.listUse.isJoined) return appendItems(n.b, list, n[2], Alike::Promised);
  const bool grows = n.step.listUse.grows || n.flag("resize_if_index_out_of_bounds");
  return setItem(n.b, grows ? atLeast(n, list, n.size(1) + 1) : list, n[1], n[2], alikeIn(n));
}

Value* push(const Reading& n) {
  return n.step.listUse.isJoined ? appendItems(n.b, n[0], n[1], Alike::Promised)
                                 : pushItem(n.b, n[0], n[1], alikeIn(n));
}

Values pop(const Reading& n) {
  const Dim last = listLength(n[0]) - 1;
  return {eraseItem(n.b, n[0], last), stackList(n.b, n[0]).narrow(0, last, 1).squeeze({0})};
}

Value* scattered(const Reading& n, Value* list, const Expr& indices, const Expr& items, bool grows) {
  return scatterItems(n.b, grows ? atLeast(n, list, lengthFor(indices)) : list, indices, items, alikeIn(n));
}

Value* scatterIntoNew(const Reading& n) {
  return scattered(n, newList(n.b, n.has(3) ? n.size(3) : 0, n[0]->element()), n[1], n[0], true);
}

Value* gathered(const Reading& n, Value* list) {
  const Expr all = stackList(n.b, list);
  return countsUpTo(n[1], all->dim(0)) ? all : all.apply(Gather(), {n[1]});
}

Value* joinedRows(const Reading& n, Value* list) {
  return n.step.listUse.isJoined ? stackList(n.b, list) : concatList(n.b, list, 0);
}

Expr length(const Reading& n) { return sizeScalar(n.b, listLength(n[n.inputCount() - 1]), DType::Int32); }

Value* elementShape(const Reading& n) {
  const Expr all = stackList(n.b, n[0]);
  return n.b.sizes(part(all->shape(), 1, all->rank()), n.dtype("shape_type", DType::Int32));
}

constexpr OpRow rows[] = {
    {"EmptyTensorList TensorListReserve", createList},
    {"TensorListFromTensor", [](const Reading& n) { return n[0]; }},
    {"TensorListScatter TensorListScatterV2", scatterIntoNew},
    {"TensorListScatterIntoExistingList", [](const Reading& n) { return scattered(n, n[0], n[2], n[1], true); }},
    {"TensorListSetItem", [](const Reading& n) { return written(n, n[0]); }},
    {"TensorListPushBack", push},
    {"TensorListPopBack", pop, 0, "output_handle tensor"},
    {"TensorListResize", [](const Reading& n) { return resizeList(n.b, n[0], n.extent(1)); }},
    {"TensorListGetItem", [](const Reading& n) { return getItem(n.b, withDeclaredShape(n, n[0], 2), n[1]); }},
    {"TensorListGather", [](const Reading& n) { return gathered(n, withDeclaredShape(n, n[0], 2)); }},
    {"TensorListStack", [](const Reading& n) { return stackList(n.b, withDeclaredShape(n, n[0], 1)); }},
    {"TensorListConcat TensorListConcatV2", [](const Reading& n) { return joinedRows(n, n[0]); }, 0, "tensor lengths"},
    {"TensorListLength TensorArraySizeV3", length},
    {"TensorListElementShape", elementShape},
    {"TensorArrayV3", createArray, 0, "handle flow"},
    {"TensorArrayWriteV3", [](const Reading& n) { return written(n, n[3]); }},
    {"TensorArrayScatterV3", [](const Reading& n) { return scattered(n, n[3], n[1], n[2], n.step.listUse.grows); }},
    {"TensorArrayReadV3", [](const Reading& n) { return getItem(n.b, n[2], n[1]); }},
    {"TensorArrayGatherV3", [](const Reading& n) { return gathered(n, withDeclaredShape(n, n[2])); }},
    {"TensorArrayConcatV3", [](const Reading& n) { return joinedRows(n, n[1]); }, 0, "value lengths"},
};

}  // namespace

OpRows listRows() { return rows; }

}  // namespace ferry::tensorflow
