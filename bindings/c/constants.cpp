// C's constants are cast to C++'s enumerators, and Python's names are counted off against them. So none may move.

#include <tenon/tenon.h>
#include <tenon/error.hpp>
#include <tenon/ops/activation.hpp>
#include <tenon/ops/arrange.hpp>
#include <tenon/ops/resample.hpp>
#include <tenon/ops/rnn.hpp>

namespace tenon {

static_assert(TENON_CANCELLED_ERROR == static_cast<int>(ErrorCode::Cancelled));
static_assert(TENON_FLOAT8_E5M2 == static_cast<int>(DType::Float8E5M2));
static_assert(TENON_PAD_EDGE == static_cast<int>(PadMode::Edge));
static_assert(TENON_ACTIVATION_RELU6 == static_cast<int>(Activation::Relu6));
static_assert(TENON_INTERPOLATION_LINEAR_ALIGNED == static_cast<int>(Interpolation::LinearAligned));
static_assert(TENON_GRID_CUBIC == static_cast<int>(GridMode::Cubic));
static_assert(TENON_GRID_REFLECTION == static_cast<int>(GridPadding::Reflection));
static_assert(TENON_CELL_RELU == static_cast<int>(Cell::Relu));
static_assert(TENON_DIRECTION_BOTH == static_cast<int>(Direction::Both));
static_assert(TENON_ORDER_BATCH_FEATURES_TIME == static_cast<int>(SequenceOrder::BatchFeaturesTime));

}  // namespace tenon
