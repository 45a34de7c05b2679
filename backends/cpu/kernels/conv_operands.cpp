#include "kernels/conv_operands.hpp"

#include "primitives/gemm.hpp"

namespace tenon::cpu {

Tensor channelsToFront(const Tensor& image) { return image.unsqueeze(1).transpose(1, -1).squeeze(-1); }

bool isPlainImage(const Tensor& image) {
  return image.dtype() == DType::Float32 && channelsToEnd(image).isContiguous();
}

Tensor plainImageLike(Context& context, const Tensor& image) {
  return channelsToFront(context.temporary(channelsToEnd(image).shape(), DType::Float32));
}

Tensor asPlainImage(Context& context, const Tensor& image) {
  if (isPlainImage(image)) return image;
  Tensor copy = plainImageLike(context, image);
  copy.copyCast(image);
  return copy;
}

Tensor asMatrices(const Tensor& image, std::int64_t groups) {
  const Tensor last = channelsToEnd(image);
  const std::int64_t features = image.size(1) / groups;
  return last.isContiguous() ? last.view({1, -1, groups, features}).transpose(1, 2)
                             : image.view({image.size(0), groups, features, -1}).transpose(2, 3);
}

ImageWriter::ImageWriter(const Tensor& out, const Tensor& sums, const kernels::Epilogue& epilogue)
    : results_(asMatrices(out, 1)),
      writer_(results_, results_.strides()[2], results_.strides()[3], epilogue),
      sums_(backend::data<float>(sums)) {}

void ImageWriter::write(std::int64_t begin, std::int64_t end) const {
  const std::int64_t rows = results_.size(2);
  const std::int64_t channels = results_.size(3);
  for (std::int64_t count = 0; begin < end; begin += count) {
    count = std::min(rows - begin % rows, end - begin);
    writer_.write(sums_ + begin * channels, channels, {count, channels},
                  begin / rows * results_.strides()[0] + begin % rows * results_.strides()[2], 0);
  }
}

void writeImage(const Tensor& out, const Tensor& sums, const kernels::Epilogue& epilogue) {
  const ImageWriter writer(out, sums, epilogue);
  backend::parallelFor(out.size() / out.size(1), backend::ceilDiv(kGrain, out.size(1)),
                       [&](std::int64_t begin, std::int64_t end) { writer.write(begin, end); });
}

Tensor panelsOf(Context& context, const Tensor& weight, std::int64_t groups, bool transposed) {
  return arranged(context, weight, transposed ? -groups : groups, [&] {
    const Tensor rows = context.read(channelsToEnd(weight).contiguous()).view({groups, weight.size(0) / groups, -1});
    const Tensor matrices = transposed ? rows : rows.transpose();
    const Tensor& packed = context.write(Tensor(panelsShapeFor(matrices.shape()), weight.dtype(), weight.device()));
    if (!backend::isDryRun()) packPanels(packed, matrices);
    return packed;
  });
}

}  // namespace tenon::cpu
