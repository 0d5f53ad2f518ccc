#include "formats/ncnn/write/mats.h"

#include <algorithm>

#include "ir/core_ops.h"

namespace ferry::ncnn {
namespace {

Constant asFloats(const Constant& constant) {
  return constant.element() == DType::Float32 ? constant : constant.converted(DType::Float32);
}

// A Reshape can keep one of its input's sizes with a 0, and work out one more with a -1.
std::optional<Ints> constantSizes(const Mat& from, const Mat& to) {
  const bool movesBatch = from.hasBatch != to.hasBatch || (from.hasBatch && from.shape[0] != to.shape[0]);
  const Shape old = movesBatch ? Shape() : from.item();
  const Shape sizes = movesBatch ? to.shape : to.item();
  Ints numbers = sizesOr(sizes, -1);
  if (std::ssize(numbers) > mostAxes) return std::nullopt;
  for (size_t back = 1; back <= std::min(old.size(), sizes.size()) && std::ranges::count(numbers, -1) > 1; ++back) {
    // Across ranks, the outer axes have other names or are packed.
    const bool isSameAxis = old.size() == sizes.size() || back < std::min<size_t>(old.size(), 3);
    const size_t axis = sizes.size() - back;
    if (isSameAxis && numbers[axis] == -1 && sizes[axis] == old[old.size() - back]) numbers[axis] = 0;
  }
  return std::ranges::count(numbers, -1) > 1 ? std::nullopt : std::optional(numbers);
}

Term* stored(Speller& out, Constant constant, Storage storage) {
  Term* term = out.constant(std::move(constant));
  term->attributes = {{"storage", storage}};
  return term;
}

}  // namespace

Mat matOf(const Term* term) { return {term->shape(), integerIn(term->attributes, "batch") != 0}; }

void setMat(Term* term, const Mat& mat, DType dtype) {
  term->type = {dtype, mat.shape};
  term->attributes = {{"batch", mat.hasBatch}};
}

Mat batchOf(const Dim& count, const Shape& item) { return count == 1 ? Mat{item} : Mat{joined({count}, item), true}; }

Mat plainMat(const Shape& shape) {
  const int64_t rank = std::ssize(shape);
  if (rank == mostAxes && shape[0] == 1) return {part(shape, 1, rank)};
  if (rank <= mostAxes) return {padded(shape, 1)};
  const int64_t firstKept = rank - mostAxes + 1;
  return {joined({elementCount(part(shape, 0, firstKept))}, part(shape, firstKept, rank))};
}

Flanks flanksOf(const Shape& shape, int64_t axis) {
  return {elementCount(part(shape, 0, axis)), elementCount(part(shape, axis + 1, std::ssize(shape)))};
}

std::optional<Axes> Axes::of(const Term* x, const Shape& shape, const Ints& acting) {
  const Shape full = padded(shape, 1);
  const int64_t rank = std::ssize(full);
  const Mat given = matOf(x);
  if (given == Mat{full, true} && !contains(acting, 0)) return Axes(rank, 1, true);
  int64_t first = 0;
  while (first < rank - 1 && full[first] == 1 && !contains(acting, first) &&
         (x->constant() || given != Mat{part(full, first, rank)}))
    ++first;
  return rank - first > mostAxes ? std::nullopt : std::optional(Axes(rank, first, false));
}

Mat Axes::mat(const Shape& shape) const {
  const Shape full = padded(shape, rank_);
  return batchOf(hasBatch_ ? full[0] : 1, kept(full));
}

Term* operand(Speller& out, const Value* value) {
  const Mat plain = plainMat(value->shape());
  if (const Constant* constant = weightsOf(value)) {
    const Constant numbers = asFloats(value->constant() ? constant->relabelled(constant->dtype()) : *constant);
    return out.constant(numbers.reshaped(fixedSizes(plain.shape)), value->name);
  }
  Term* term = out.of(value);
  if (!term->maker && !term->isEnd && !term->constant()) setMat(term, plain);  // in a trial
  return term;
}

Term* operand(Speller& out, const Value* value, const Mat& mat) { return reshaped(out, operand(out, value), mat); }

Attributes reshapeAttributes(const Mat& from, const Mat& to) {
  Attributes attributes;
  if (const std::optional<Ints> sizes = constantSizes(from, to))
    for (const std::string_view name : axisNames(std::ssize(*sizes)))
      attributes.emplace_back(name, (*sizes)[attributes.size()]);
  if (from.hasBatch && to.hasBatch && from.shape[0] == to.shape[0]) return attributes;
  if (from.hasBatch) attributes.emplace_back("input_batch_axis", 0);
  if (to.hasBatch) attributes.emplace_back("output_batch_axis", 0);
  return attributes;
}

bool touchesBatch(const Call* call) {
  return call->anyTerm([](const Term& x) { return matOf(&x).hasBatch; });
}

bool isBatchReshape(const Call& call) {
  return std::ranges::any_of(call.attributes, [](const Attribute& each) { return each.name.ends_with("batch_axis"); });
}

Term* reshaped(Speller& out, Term* x, const Mat& mat) {
  if (matOf(x) == mat) return x;
  if (x->constant() && !mat.hasBatch && isStatic(mat.shape))
    return out.constant(x->constant()->reshaped(fixedSizes(mat.shape)), x->name);
  if (x->isMadeBy("Reshape")) return reshaped(out, x->maker->inputs[0], mat);

  const Mat from = matOf(x);
  Terms inputs{x};
  if (!constantSizes(from, mat)) {
    Shape sizes = from.hasBatch && mat.hasBatch && from.shape[0] == mat.shape[0] ? mat.item() : mat.shape;
    std::ranges::reverse(sizes);
    inputs.push_back(sizeList(out, "shape_expr", sizes));
  }
  Term* result = layer(out, mat, "Reshape", inputs, reshapeAttributes(from, mat));
  setMat(result, mat, x->dtype());
  return result;
}

Term* permute(Speller& out, Term* x, const Ints& permutation) {
  const Mat mat = matOf(x);
  const Mat result = mat.withItem(permuted(mat.item(), permutation));
  if (keepsElementOrder(mat.item(), permutation)) return reshaped(out, x, result);
  const std::vector<Ints> orders = permuteOrders(std::ssize(permutation));
  return layer(out, result, "Permute", {x}, {{"order_type", std::ranges::find(orders, permutation) - orders.begin()}});
}

std::vector<Term*> layer(Speller& out, const std::vector<Mat>& results, std::string_view type, Terms inputs,
                         Attributes attributes) {
  const Terms outputs = out.add(Types(results.size()), type, std::move(inputs), std::move(attributes)).outputs;
  for (size_t i = 0; i < results.size(); ++i) setMat(outputs[i], results[i]);
  return outputs;
}

Term* layer(Speller& out, const Mat& result, std::string_view type, Terms inputs, Attributes attributes) {
  return layer(out, std::vector{result}, type, std::move(inputs), std::move(attributes))[0];
}

Term* layer(Speller& out, std::string_view type, Term* x, Attributes attributes) {
  return layer(out, matOf(x), type, {x}, std::move(attributes));
}

Term* sizeList(Speller& out, std::string_view parameter, const Shape& sizes) {
  Term* term = out.variables({{DType::Int32, sizes}})[0];
  term->holdsSizes = true;
  term->attributes = {{parameter, std::string()}};
  return term;
}

Storage storageOf(const Term& term) {
  return term.holdsSizes ? Storage::Blob : static_cast<Storage>(integerIn(term.attributes, "storage"));
}

Term* taggedArray(Speller& out, Constant weights) { return stored(out, std::move(weights), Storage::Tagged); }

Term* bareArray(Speller& out, const Constant& numbers) { return stored(out, asFloats(numbers), Storage::Bare); }

Constant floats(const std::vector<double>& numbers) {
  return Tensor::ofReals(DType::Float32, {std::ssize(numbers)}, numbers);
}

}  // namespace ferry::ncnn
