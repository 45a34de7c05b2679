#pragma once

#include <tenon/backend/frozen.hpp>
#include <tenon/kernels/conv.hpp>
#include <tenon/kernels/epilogue.hpp>

#include "backend.hpp"
#include "primitives/epilogue.hpp"

// The forms in which the convolutions take images and weights. A plain image is dense, float32 and channels-last.
namespace tenon::cpu {

using kernels::channelsToEnd;
/// The inverse of that.
[[nodiscard]] Tensor channelsToFront(const Tensor& image);

[[nodiscard]] bool isPlainImage(const Tensor& image);
/// Scratch space for a plain image of that shape.
[[nodiscard]] Tensor plainImageLike(Context& context, const Tensor& image);
[[nodiscard]] Tensor asPlainImage(Context& context, const Tensor& image);

/// A dense image as [batch, groups, places, features]. A channels-last batch is one tall matrix.
[[nodiscard]] Tensor asMatrices(const Tensor& image, std::int64_t groups);

/// Applies the epilogue to `sums`, which is plain and is overwritten, and stores the results. `out` may be `sums`.
class ImageWriter {
 public:
  ImageWriter(const Tensor& out, const Tensor& sums, const kernels::Epilogue& epilogue);

  /// For those pixels, which are counted over the whole batch.
  void write(std::int64_t begin, std::int64_t end) const;

 private:
  Tensor results_;
  ResultWriter writer_;
  float* sums_;
};

/// The same for all of them, on every thread.
void writeImage(const Tensor& out, const Tensor& sums, const kernels::Epilogue& epilogue);

/// Frozen weights keep what `arrange` makes of them, under that key.
template <class Arrange>
Tensor arranged(Context& context, const Tensor& weight, std::int64_t key, const Arrange& arrange) {
  return context.read(backend::isFrozen(weight) && !backend::isDryRun() ? backend::packedLayout(weight, {key}, arrange)
                                                                        : arrange());
}

/// The weight as [groups, panels, depth, width]. The taps are part of the depth or, if transposed, of the columns.
[[nodiscard]] Tensor panelsOf(Context& context, const Tensor& weight, std::int64_t groups, bool transposed);

}  // namespace tenon::cpu
