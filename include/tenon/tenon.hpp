#pragma once

// Everything that an application needs. <tenon/format.hpp> and <tenon/cuda.hpp> are opt-in.

#include <tenon/access.hpp>
#include <tenon/backends.hpp>
#include <tenon/compare.hpp>
#include <tenon/compile.hpp>
#include <tenon/creation.hpp>
#include <tenon/debug.hpp>
#include <tenon/device.hpp>
#include <tenon/error.hpp>
#include <tenon/exact.hpp>
#include <tenon/io/dlpack.hpp>
#include <tenon/io/load.hpp>
#include <tenon/io/save.hpp>
#include <tenon/memory.hpp>
#include <tenon/ops/activation.hpp>
#include <tenon/ops/arrange.hpp>
#include <tenon/ops/attention.hpp>
#include <tenon/ops/channel_norm.hpp>
#include <tenon/ops/conv.hpp>
#include <tenon/ops/elementwise.hpp>
#include <tenon/ops/index.hpp>
#include <tenon/ops/matmul.hpp>
#include <tenon/ops/normalize.hpp>
#include <tenon/ops/quantize.hpp>
#include <tenon/ops/quantized_matrix.hpp>
#include <tenon/ops/random.hpp>
#include <tenon/ops/reduce.hpp>
#include <tenon/ops/resample.hpp>
#include <tenon/ops/rnn.hpp>
#include <tenon/ops/search.hpp>
#include <tenon/ops/sort.hpp>
#include <tenon/rnn_file.hpp>
#include <tenon/stream.hpp>
#include <tenon/tensor.hpp>
#include <tenon/threads.hpp>
