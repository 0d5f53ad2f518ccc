#include "formats/huggingface/caches.h"

#include "formats/chat/interface.h"
#include "ops/formulas/attention.h"

namespace ferry::huggingface {
namespace {

class FixedCache final : public Cache {
 public:
  FixedCache(Modules& modules, const Decoder& decoder, const FixedSizes& sizes)
      : modules_(modules), decoder_(decoder), sizes_(sizes) {
    tokens = modules.input(chat::fixed::tokens, DType::Int32, {1, sizes.length});
    positions = modules.input(chat::fixed::positions, DType::Int32, {sizes.length});
    causalMask_ = modules.input(chat::fixed::mask, DType::Float32, {1, 1, sizes.length, sizes.context});
    start_ =
        modules.add("Start", "model.start", {positions}, [](const NodeContext& n) { return n[0].narrow(0, 0, 1); });
    transposesValues = true;
  }

  // The runtime's mask knows of no window.
  TensorId mask(int64_t window) override {
    if (window == 0 || window >= sizes_.context) return narrowed(causalMask_, 3, 0);
    const auto withWindow = [window](const NodeContext& n) {
      const Expr firstSeen = (n[1] - (window - 1)).alongAxis(2, 4).broadcast(n[0]->shape());
      const Expr isSeen = firstSeen.binary(Binary::LessEqual, iota(n.b, n[0]->dim(3)).alongAxis(3, 4));
      return isSeen.select(n[0], n[0].like(chat::fixed::masked));
    };
    return narrowed(modules_.add("WindowMask", "model.window_mask", {causalMask_, positions}, withWindow), 3, window);
  }

  TensorId update(size_t layer, Cached kind, TensorId rows) override {
    const Ints order = movingAxis(4, 2, positionAxis(kind));
    const std::string name = text(chat::fixed::cache, kind == Cached::Keys ? "k_" : "v_", layer);
    const Shape shape{1, decoder_.sharedHeads, sizes_.context, decoder_.headSize};
    const TensorId before = modules_.input(name, DType::Float32, permuted(shape, order));
    const auto write = [order, kind](const NodeContext& n) {
      return writtenToCache(n[0], n[1].transpose(order), positionAxis(kind), n[2]);
    };
    const TensorId after = modules_.add("CacheUpdate", name + ".update", {before, rows, start_}, write);
    modules_.output(name, after);
    return after;
  }

  TensorId inReach(Cached kind, TensorId cache, int64_t window) override {
    return narrowed(cache, positionAxis(kind), window < sizes_.context ? window : 0);
  }

 private:
  static int64_t positionAxis(Cached kind) { return kind == Cached::Keys ? 2 : 3; }

  // Attention costs as much for a masked key as for any other, and most of a cache is masked most of the time. The
  // bounds move in strides, since the runtime plans its memory anew whenever a size changes.
  TensorId narrowed(TensorId whole, int64_t axis, int64_t window) {
    if (sizes_.attendsToAll) return whole;
    const auto narrow = [axis, window, sizes = sizes_](const NodeContext& n) {
      constexpr int64_t stride = 32;
      const Dim start = clamp(n.b.readSizes(n[1]).at(0), 0, sizes.context - sizes.length);
      const Dim end = min(ceilDiv(start + sizes.length, stride) * stride, sizes.context);
      const Dim begin = window == 0 ? 0 : floorDiv(max(start - (window - 1), 0), stride) * stride;
      return n[0].narrow(axis, begin, end - begin);
    };
    return modules_.add("InReach", modules_.listing->tensors[whole].name + ".in_reach", {whole, start_}, narrow);
  }

  Modules& modules_;
  const Decoder& decoder_;
  FixedSizes sizes_;
  TensorId causalMask_;
  TensorId start_;  // the position of the first token
};

class GrowingCache final : public Cache {
 public:
  GrowingCache(Modules& modules, const Decoder& decoder) : modules_(modules) {
    mayPassReach = true;
    const Dim batch = Dim::symbol("batch_size");
    const Dim length = Dim::symbol("sequence_length");
    tokens = modules.input(chat::growing::tokens, DType::Int64, {batch, length});
    padding_ = modules.input(chat::growing::mask, DType::Int64, {batch, Dim::symbol("total_sequence_length")});
    positions = modules.input(chat::growing::positions, DType::Int64, {batch, length});
    const Shape shape{batch, decoder.sharedHeads, Dim::symbol("past_sequence_length"), decoder.headSize};
    for (size_t layer = 0; layer < decoder.layers.size(); ++layer)
      for (const Cached kind : {Cached::Keys, Cached::Values})
        pasts_.push_back(modules.input(text(chat::growing::past, suffixOf(layer, kind)), DType::Float32, shape));
  }

  // As in transformers, a masked score is finite, so that a row of padding still has a softmax.
  TensorId mask(int64_t window) override {
    const char* name = window == 0 ? "model.causal_mask" : "model.window_mask";
    return modules_.add("CausalMask", name, {tokens, padding_, pasts_[0]}, [window](const NodeContext& n) {
      const Dim length = n[0]->dim(1);
      const Dim past = n[2]->dim(2);
      Expr isSeen = causalMask(n.b, length, past + length, past);
      if (window > 0)
        isSeen = isSeen.binary(Binary::And, causalMask(n.b, length, past + length, past - window).unary(Unary::Not));
      const Expr flags = n[1].apply(Reshape{{n[0]->dim(0), 1, 1, past + length}});
      const Expr isToken = flags.cast(DType::Float32).binary(Binary::Greater, 0.0);
      return isToken.binary(Binary::And, isSeen).select(n[2].like(0), n[2].like(lowestOf(DType::Float32)));
    });
  }

  TensorId update(size_t layer, Cached kind, TensorId rows) override {
    const std::string name = text(chat::growing::present, suffixOf(layer, kind));
    const TensorId past = pasts_[(2 * layer) + (kind == Cached::Keys ? 0 : 1)];
    const TensorId present = modules_.add("CacheUpdate", name, {past, rows},
                                          [](const NodeContext& n) { return concat(n.b, n.inputs(), 2); });
    modules_.output(name, present);
    return present;
  }

 private:
  static std::string suffixOf(size_t layer, Cached kind) {
    return text(layer, kind == Cached::Keys ? ".key" : ".value");
  }

  Modules& modules_;
  TensorId padding_;
  std::vector<TensorId> pasts_;
};

}  // namespace

std::unique_ptr<Cache> fixedCache(Modules& modules, const Decoder& decoder, const FixedSizes& sizes) {
  return std::make_unique<FixedCache>(modules, decoder, sizes);
}

std::unique_ptr<Cache> growingCache(Modules& modules, const Decoder& decoder) {
  return std::make_unique<GrowingCache>(modules, decoder);
}

}  // namespace ferry::huggingface
