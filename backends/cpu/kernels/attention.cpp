// A task takes a block of queries through both products, so that its scores stay in the cache. The blocks of a prompt
// run down a head, and read panels of the keys and the values. Those of a token run across the heads that share a key
// head, and read the cache where it lies.

#include <algorithm>
#include <cmath>

#include <tenon/kernels/attention.hpp>

#include "fusion/tasks.hpp"
#include "kernels/attention_weights.hpp"
#include "kernels/matmul_few_rows.hpp"
#include "primitives/gemm_blocks.hpp"
#include "primitives/gemm_tile.hpp"

namespace tenon::cpu {
namespace {

using backend::ceilDiv;
using kernels::KeyRange;

class BlockedAttention {
 public:
  BlockedAttention(Tensor& out, const Tensor& queries, const Tensor& keys, const Tensor& values,
                   const kernels::AttentionSettings& settings)
      : out_(out),
        queries_(queries),
        keys_(keys),
        values_(values),
        settings_(settings),
        group_(out.size(1) / keys.size(1)),
        rowAxis_(out.size(2) == 1 ? 1 : 2),
        hasFewRows_(out.size(2) <= kMaxFewRows),
        rows_(rowAxis_ == 1 ? group_ : out.size(2)),
        lines_(out.size(0) * out.size(1) * out.size(2) / rows_),
        blocks_(blockCount()),
        height_(ceilDiv(rows_, blocks_)),
        scoreStride_(ceilDiv(keys.size(2), 16) * 16 + 16) {}

  void run(Context& context) {
    if (!hasFewRows_ && blocks_ * group_ > 1) pack(context);
    const std::int64_t scratchSize = (height_ + 1) * scoreStride_ + height_ * (queries_.size(3) + out_.size(3));
    const auto runBlock = [&](std::int64_t task, const Tensor& scratch) { attend(blockAt(task), scratch); };
    const bool isSmall = out_.size() * keys_.size(2) < 4 * kGrain;
    const backend::RunSettings& outer = backend::runSettings();
    const backend::RunScope scope({isSmall ? 1 : outer.threads, outer.math, outer.isCancelled});
    runTasks(context, lines_ * blocks_, scratchSize, runBlock);
  }

 private:
  struct Block {
    std::int64_t item;
    std::array<std::int64_t, 3> first;  ///< At 1 and 2, the head and the query of its first row.
    std::int64_t height;
    std::int64_t length;  ///< The keys in use.
  };

  [[nodiscard]] std::int64_t blockCount() const {
    const std::int64_t keys = keys_.size(2);
    const std::int64_t most = hasFewRows_                            ? kMaxFewRows
                              : settings_.band.causal || keys > 2048 ? 48
                              : keys > 512                           ? 96
                                                                     : kMaxBlockRows;
    const std::int64_t forThreads = std::min(ceilDiv(threadCount(), lines_), hasFewRows_ ? rows_ : rows_ / 8);
    return std::max(ceilDiv(rows_, most), forThreads);
  }

  [[nodiscard]] std::int64_t lengthOf(std::int64_t item) const {
    const std::optional<Tensor>& lengths = settings_.lengths;
    return lengths ? kernels::clampedLength(backend::data<std::int64_t>(*lengths)[item * lengths->strides()[0]],
                                            keys_.size(2))
                   : keys_.size(2);
  }

  [[nodiscard]] Block blockAt(std::int64_t task) const {
    const std::int64_t head = task / blocks_ * (rowAxis_ == 1 ? group_ : 1);
    const std::int64_t top = rows_ * (task % blocks_) / blocks_;
    Block block{head / out_.size(1), {0, head % out_.size(1), 0}, rows_ * (task % blocks_ + 1) / blocks_ - top, 0};
    block.first[rowAxis_] += top;
    block.length = lengthOf(block.item);
    return block;
  }

  /// The keys in use of one head as [1, width, length], or its values as [1, length, width].
  [[nodiscard]] Tensor matrixOf(bool areKeys, std::int64_t item, std::int64_t keyHead) const {
    const Tensor& x = areKeys ? keys_ : values_;
    const Tensor rows = x.withLayout({{1, lengthOf(item), x.shape()[3]},
                                      {0, x.strides()[2], 1},
                                      x.layout().offset + item * x.strides()[0] + keyHead * x.strides()[1]});
    return areKeys ? rows.transpose() : rows;
  }

  [[nodiscard]] Tensor panelsOf(bool areKeys, std::int64_t item, std::int64_t keyHead) const {
    const Tensor matrix = matrixOf(areKeys, item, keyHead);
    return carve(panels_[areKeys ? 0 : 1][item * keys_.size(1) + keyHead], 0, panelsShapeFor(matrix.shape()));
  }

  void pack(Context& context) {
    const std::int64_t heads = keys_.size(0) * keys_.size(1);
    const auto roomFor = [&](const Shape& matrix) {
      return context.temporary({heads, panelsShapeFor(matrix).product()}, out_.dtype());
    };
    panels_ = {roomFor({1, keys_.size(3), keys_.size(2)}), roomFor({1, keys_.size(2), values_.size(3)})};
    if (backend::isDryRun()) return;
    backend::parallelFor(2 * heads, ceilDiv(kGrain, keys_.size(2) * keys_.size(3)), [&](auto begin, auto end) {
      for (std::int64_t i = begin; i < end; ++i) {
        const auto [item, head] = std::div(i / 2, keys_.size(1));
        if (lengthOf(item) > 0) packPanels(panelsOf(i % 2 == 0, item, head), matrixOf(i % 2 == 0, item, head));
      }
    });
  }

  /// The block's rows of the queries, the result or the mask.
  [[nodiscard]] Layout rowsOf(const Tensor& x, const Block& block) const {
    const Strides& strides = x.strides();
    return {{1, block.height, x.shape()[3]},
            {0, strides[rowAxis_], strides[3]},
            x.layout().offset + block.item * strides[0] + block.first[1] * strides[1] + block.first[2] * strides[2]};
  }

  [[nodiscard]] static Plane planeOf(const Tensor& matrix) {
    return {backend::data(matrix), matrix.dtype(), matrix.strides()[1], matrix.strides()[2]};
  }

  [[nodiscard]] KeyRange keysOf(const Block& block, std::int64_t row) const {
    return settings_.band.keysOf(block.first[2] + (rowAxis_ == 2 ? row : 0), out_.shape()[2], block.length);
  }

  void attend(const Block& block, const Tensor& scratch) const {
    const std::int64_t width = out_.size(3);
    const std::int64_t panelWidth = gemmKernels().panelWidth;
    const KeyRange span{keysOf(block, 0).begin / panelWidth * panelWidth, keysOf(block, block.height - 1).end};
    const std::int64_t count = span.end - span.begin;
    const Tensor scores = carve(scratch, 0, {1, block.height, scoreStride_}).slice(2, {0, count});
    const Tensor sums = carve(scratch, (height_ + 1) * scoreStride_, {1, block.height, width});
    std::array<float, kMaxBlockRows> totals{};
    if (count > 0) {
      float* const spare = backend::data<float>(scratch) + height_ * scoreStride_;
      multiplyByKeys(scores, block, span, backend::data<float>(sums) + height_ * width);
      weigh(totals.data(), backend::data<float>(scores), block, span, spare);
      multiplyByValues(sums, scores, block, span);
    }
    const Plane results = planeOf(out_.withLayout(rowsOf(out_, block)));
    for (std::int64_t row = 0; row < block.height; ++row) {
      float* const sum = backend::data<float>(sums) + row * width;
      if (totals[row] == 0) {
        std::fill_n(sum, width, settings_.fullyMaskedResult);
      } else if (!scaleIfFinite(sum, width, 1 / totals[row])) {
        sumVisibleValues(sum, backend::data<float>(scores) + row * scoreStride_, block, span, totals[row]);
      }
      converters().cast(results.at(row * results.rowStride).data, results.dtype, reinterpret_cast<std::byte*>(sum),
                        DType::Float32, width);
    }
  }

  /// `spare` has room for the queries.
  void multiplyByKeys(const Tensor& scores, const Block& block, KeyRange span, float* spare) const {
    const Tensor queries = queries_.withLayout(rowsOf(queries_, block));
    const std::int64_t keyHead = block.first[1] / group_;
    const Tensor keys =
        panels_[0].defined()
            ? panelsOf(true, block.item, keyHead).slice(1, {.start = span.begin / gemmKernels().panelWidth})
            : matrixOf(true, block.item, keyHead).slice(2, {span.begin, span.end});
    const std::int64_t depth = queries.size(2);
    if (hasFewRows_) {
      widenTile(spare, depth, planeOf(queries), {block.height, depth});
      return multiplyRows(
          {backend::data<float>(scores), scoreStride_, spare, depth, planeOf(keys), depth, scores.size(2)},
          block.height);
    }
    backend::RunSettings settings = backend::runSettings();
    if (keys.dtype() == DType::BFloat16) settings.math = backend::MathMode::BFloat16;  // That then rounds nothing.
    const backend::RunScope scope(settings);
    multiply({scores.unsqueeze(0), MatrixRows(queries), keys, {}});
  }

  /// `spare` has room for a row.
  void weigh(float* totals, float* scores, const Block& block, KeyRange span, float* spare) const {
    const std::optional<Tensor>& given = settings_.mask;
    const Plane mask =
        given ? planeOf(given->withLayout(rowsOf(*given, block))).at(span.begin * given->strides()[3]) : Plane{};
    const std::int64_t count = span.end - span.begin;
    for (std::int64_t row = 0; row < block.height; ++row, scores += scoreStride_) {
      const Plane line = mask.at(row * mask.rowStride);
      const bool isFloats = mask.dtype == DType::Float32 && mask.stride == 1;
      if (given && !isFloats && (row == 0 || mask.rowStride != 0)) {
        converters().cast(reinterpret_cast<std::byte*>(spare), DType::Float32, line.data, mask.dtype,
                          mask.stride == 0 ? 1 : count);
        if (mask.stride == 0) std::fill_n(spare, count, spare[0]);
      }
      const float* const added = isFloats ? reinterpret_cast<const float*>(line.data) : spare;
      const std::int64_t begin = keysOf(block, row).begin - span.begin;
      const std::int64_t end = keysOf(block, row).end - span.begin;
      totals[row] = weighScores(scores + begin, end - begin,
                                {static_cast<float>(settings_.scale), static_cast<float>(settings_.softCap),
                                 given ? added + begin : nullptr, mask.dtype == DType::Bool});
      std::fill(scores, scores + begin, 0);
      std::fill(scores + end, scores + count, 0);
    }
  }

  void multiplyByValues(const Tensor& sums, const Tensor& weights, const Block& block, KeyRange span) const {
    const std::int64_t keyHead = block.first[1] / group_;
    const Tensor values =
        (panels_[1].defined() ? panelsOf(false, block.item, keyHead) : matrixOf(false, block.item, keyHead))
            .slice(-2, {span.begin, span.end});
    if (!hasFewRows_) return multiply({sums.unsqueeze(0), MatrixRows(weights), values, {}});
    multiplyRows({backend::data<float>(sums), sums.size(2), backend::data<float>(weights), scoreStride_,
                  planeOf(values), weights.size(2), sums.size(2)},
                 block.height);
  }

  [[nodiscard]] static bool scaleIfFinite(float* values, std::int64_t count, float factor) {
    int isInfinite = 0;
    for (std::int64_t i = 0; i < count; ++i) isInfinite |= static_cast<int>(!std::isfinite(values[i] *= factor));
    return isInfinite == 0;
  }

  /// The product takes in hidden values too, and their weight of 0 does not clear a NaN.
  void sumVisibleValues(float* sum, const float* weights, const Block& block, KeyRange span, float total) const {
    const Plane values = planeOf(matrixOf(false, block.item, block.first[1] / group_));
    std::vector<float> value(out_.size(3));
    std::fill_n(sum, value.size(), 0);
    for (std::int64_t key = span.begin; key < span.end; ++key, ++weights) {
      if (*weights == 0) continue;
      widenTile(value.data(), 0, values.at(key * values.rowStride), {1, std::ssize(value)});
      for (std::size_t i = 0; i < value.size(); ++i) sum[i] += *weights / total * value[i];
    }
  }

  const Tensor& out_;
  const Tensor& queries_;
  const Tensor& keys_;
  const Tensor& values_;
  const kernels::AttentionSettings& settings_;
  std::int64_t group_;  // The heads that share one of the keys.
  int rowAxis_;         // Along which a block runs.
  bool hasFewRows_;
  std::int64_t rows_;  // In a line, which is cut into blocks.
  std::int64_t lines_;
  std::int64_t blocks_;
  std::int64_t height_;
  std::int64_t scoreStride_;
  std::array<Tensor, 2> panels_;
};

bool attention(Context& context, Tensor& out, const Tensor& queries, const Tensor& keys, const Tensor& values,
               const kernels::AttentionSettings& settings) {
  BlockedAttention(out, queries, keys, values, settings).run(context);
  return true;
}

const Registrar<kernels::Attention> attentionRegistrar(kName, kGemmDTypes, attention);

}  // namespace
}  // namespace tenon::cpu
