#pragma once

#include <cstdint>
#include <memory>

#include <tenon/creation.hpp>

namespace tenon {

/// A Philox4x32-10 sequence, and a place in it. A draw of `n` values moves on by `ceil(n / 2)` blocks. Uniform and
/// integer values are the same on every backend; normal ones agree to rounding. Threads may share one.
class TENON_API Generator {
 public:
  explicit Generator(std::uint64_t seed, std::uint64_t position = 0);
  /// A copy goes on from the same place by itself.
  Generator(const Generator& other) : Generator(other.seed(), other.position()) {}
  Generator& operator=(const Generator& other);
  ~Generator() = default;

  [[nodiscard]] std::uint64_t seed() const noexcept;
  [[nodiscard]] std::uint64_t position() const noexcept;

  /// Floats from `low` up to but without `high`, both as the dtype rounds them.
  [[nodiscard]] Tensor uniform(const Shape& shape, double low = 0, double high = 1, const TensorOptions& options = {});

  [[nodiscard]] Tensor normal(const Shape& shape, double mean = 0, double deviation = 1,
                              const TensorOptions& options = {});

  /// Integers from `low` up to but without `high`, int64 by default. They must all fit the dtype.
  [[nodiscard]] Tensor integers(const Shape& shape, std::int64_t low, std::int64_t high,
                                const TensorOptions& options = {});

 private:
  template <class Distribution>
  Tensor draw(const Shape& shape, DType dtype, const TensorOptions& options, const Distribution& distribution);

  struct State;
  std::shared_ptr<State> state_;  // Recordings watch it, so that a replay draws from where the generator is by then.
};

}  // namespace tenon
