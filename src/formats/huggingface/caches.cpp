#include "formats/huggingface/caches.h"

#include "formats/chat/interface.h"
#include "ops/formulas/attention.h"

namespace ferry::huggingface {
namespace {

class FixedCache final : public Cache {
 public:
  FixedCache(Modules& modules, const Decoder& decoder, int64_t length, int64_t context)
      : modules_(modules), decoder_(decoder), context_(context) {
    tokens = modules.input(chat::fixed::tokens, DType::Int32, {1, length});
    positions = modules.input(chat::fixed::positions, DType::Int32, {length});
    causalMask_ = modules.input(chat::fixed::mask, DType::Float32, {1, 1, length, context});
    transposesValues = true;
  }

  // The runtime's mask knows of no window.
  TensorId mask(int64_t window) override {
    if (window == 0 || window >= context_) return causalMask_;
    return modules_.add("WindowMask", "model.window_mask", {causalMask_, positions}, [window](const NodeContext& n) {
      const Expr firstSeen = (n[1] - (window - 1)).alongAxis(2, 4).broadcast(n[0]->shape());
      const Expr isSeen = firstSeen.binary(Binary::LessEqual, iota(n.b, n[0]->dim(3)).alongAxis(3, 4));
      return isSeen.select(n[0], n[0].like(chat::fixed::masked));
    });
  }

  TensorId update(size_t layer, Cached kind, TensorId rows) override {
    const bool isKeys = kind == Cached::Keys;
    const Ints order = isKeys ? Ints{0, 1, 2, 3} : Ints{0, 1, 3, 2};
    const std::string name = text(chat::fixed::cache, isKeys ? "k_" : "v_", layer);
    const Shape shape{1, decoder_.sharedHeads, context_, decoder_.headSize};
    const TensorId before = modules_.input(name, DType::Float32, permuted(shape, order));
    const TensorId after =
        modules_.add("CacheUpdate", name + ".update", {before, rows, positions}, [order](const NodeContext& n) {
          return writtenToCache(n[0], n[1].transpose(order), order[2], n[2].narrow(0, 0, 1));
        });
    modules_.output(name, after);
    return after;
  }

 private:
  Modules& modules_;
  const Decoder& decoder_;
  int64_t context_;
  TensorId causalMask_;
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

std::unique_ptr<Cache> fixedCache(Modules& modules, const Decoder& decoder, int64_t length, int64_t context) {
  return std::make_unique<FixedCache>(modules, decoder, length, context);
}

std::unique_ptr<Cache> growingCache(Modules& modules, const Decoder& decoder) {
  return std::make_unique<GrowingCache>(modules, decoder);
}

}  // namespace ferry::huggingface
