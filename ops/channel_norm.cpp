#include <tenon/kernels/channel_norm.hpp>
#include <tenon/kernels/reduce.hpp>
#include <tenon/ops/channel_norm.hpp>
#include <tenon/ops/elementwise.hpp>
#include <tenon/ops/reduce.hpp>

#include "core/checks.hpp"
#include "core/fail.hpp"
#include "ops/axis_order.hpp"
#include "ops/promotion.hpp"
#include "ops/spatial.hpp"

namespace tenon {
namespace {

struct Moments {
  Tensor mean;
  Tensor variance;
};

/// One call of a norm, with its operands checked and made dense.
class Normalization {
 public:
  Normalization(std::string_view op, const Tensor& x, const ChannelNormOptions& options)
      : op_(op), epsilon_(options.epsilon) {
    if (x.rank() < 2) fail<ShapeError>(op, "x is {}; it must be [batch, channels, ...]", x.shape());
    if (!(epsilon_ >= 0)) fail<ValueError>(op, "epsilon is {}; it must be 0 or more", epsilon_);
    x_ = asDenseImage(x, workingDType(op, kernels::Domain::Floats, x.dtype()));
    if (options.weight) weight_ = perChannel("weight", *options.weight);
    if (options.bias) bias_ = perChannel("bias", *options.bias);
  }

  [[nodiscard]] Tensor perChannel(std::string_view role, const Tensor& values) const {
    requireSameDevice(op_, x_, values);
    if (values.shape() != Shape{x_.size(1)}) {
      fail<ShapeError>(op_, "the {} is {} but x of {} has {} channels", role, values.shape(), x_.shape(), x_.size(1));
    }
    return asDense(values, wideDType(x_.dtype()));
  }

  [[nodiscard]] Tensor byGroups(std::int64_t groups) const {
    if (x_.size() == 0) return x_.clone();
    const Moments channels = momentsOfChannels();
    if (groups == x_.size(1)) return apply(channels);
    // A group's variance is that within its channels plus that between them.
    const Shape shape{x_.size(0), groups, x_.size(1) / groups};
    const Tensor means = channels.mean.view(shape);
    const Tensor variance = mean(channels.variance.view(shape), {2, true}) + var(means, {2, true});
    const auto spread = [&](const Tensor& values) { return values.expand(shape).clone().view(channels.mean.shape()); };
    return apply({spread(mean(means, {2, true})), spread(variance)});
  }

  /// The moments are [batch, channels], or [1, channels] for the whole batch.
  [[nodiscard]] Tensor apply(const Moments& moments) const {
    Tensor result = makeImageLike(x_, x_.size(1), {x_.shape().begin() + 2, x_.shape().end()});
    if (result.size() == 0) return result;
    const bool channelsLast = isChannelsLast(x_);
    const Shape shape{moments.mean.size(0), -1, x_.size(1), channelsLast ? 1 : positions()};
    const Tensor x = asStored(x_, channelsLast).view(shape);
    Tensor out = asStored(result, channelsLast).view(shape);
    if (!backend::tryDispatch<kernels::ChannelNorm>(x.dtype(), out, x, moments.mean, moments.variance, weight_, bias_,
                                                    epsilon_)) {
      const auto column = [&](const Tensor& values) { return values.view({-1, 1, x.size(2), 1}); };
      Tensor y = x - column(moments.mean);
      y *= column(rsqrt(moments.variance + epsilon_));
      if (weight_) y *= column(*weight_);
      if (bias_) y += column(*bias_);
      out.copyCast(y);
    }
    return result;
  }

 private:
  [[nodiscard]] std::int64_t positions() const { return x_.size() / (x_.size(0) * x_.size(1)); }

  /// By the kernels themselves, because `mean` and `var` would round 16-bit results.
  [[nodiscard]] Moments momentsOfChannels() const {
    if (isExact()) {
      const Tensor wide = asDense(x_, wideDType(x_.dtype())).view({x_.size(0), x_.size(1), -1});
      return {mean(wide, {2}), var(wide, {2})};
    }
    const bool channelsLast = isChannelsLast(x_);
    const Tensor lines = asStored(x_, channelsLast).view({-1, positions(), channelsLast ? x_.size(1) : 1});
    const auto make = [&] { return Tensor({lines.size(0), lines.size(2)}, wideDType(x_.dtype()), x_.device()); };
    Moments moments{make(), make()};
    const auto count = static_cast<double>(positions());
    backend::dispatch<kernels::Mean>(x_.dtype(), moments.mean, lines, std::nullopt, count);
    backend::dispatch<kernels::Var>(x_.dtype(), moments.variance, lines, moments.mean, count);
    return {moments.mean.view({-1, x_.size(1)}), moments.variance.view({-1, x_.size(1)})};
  }

  std::string_view op_;
  double epsilon_;
  Tensor x_;
  std::optional<Tensor> weight_;
  std::optional<Tensor> bias_;
};

}  // namespace

Tensor batchNorm(const Tensor& x, const Tensor& mean, const Tensor& variance, const ChannelNormOptions& options) {
  const Normalization norm("batchNorm", x, options);
  return norm.apply({norm.perChannel("mean", mean).unsqueeze(0), norm.perChannel("variance", variance).unsqueeze(0)});
}

Tensor instanceNorm(const Tensor& x, const ChannelNormOptions& options) {
  const Normalization norm("instanceNorm", x, options);
  return norm.byGroups(x.size(1));
}

Tensor groupNorm(const Tensor& x, std::int64_t groups, const ChannelNormOptions& options) {
  const Normalization norm("groupNorm", x, options);
  if (groups < 1 || x.size(1) % groups != 0) {
    fail<ShapeError>("groupNorm", "{} groups do not divide {} channels", groups, x.size(1));
  }
  return norm.byGroups(groups);
}

}  // namespace tenon
