#pragma once

#include <tenon/backend/copy.hpp>

#include "runtime/launch.hpp"

namespace tenon::vulkan {

using backend::Copy;

/// Queues a copy between two device addresses.
void copyCast(const Context& context, const Copy& copy);

/// Queues a copy whose source is one value on the host.
void fill(const Context& context, const Copy& copy);

/// Copies from and to host memory that the device cannot reach. That has been read, or written, on return.
void stageUpload(const Context& context, const Copy& copy);
void stageDownload(const Context& context, const Copy& copy);

}  // namespace tenon::vulkan
