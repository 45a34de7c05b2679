/// Where a bad index is reported, in the host's memory. The stream's next wait throws IndexError for it.
struct FaultSite {
  uint64_t fault;
  uint64_t op;  ///< The host's pointer to the op's name.
};

layout(buffer_reference, scalar, buffer_reference_align = 8) volatile buffer Fault {
  uint64_t op;
  int64_t index;
  int64_t extent;
};

void reportBadIndex(const FaultSite site, const int64_t index, const int64_t extent) {
  Fault fault = Fault(site.fault);
  if (fault.op != 0) return;
  fault.index = index;
  fault.extent = extent;
  memoryBarrierBuffer();
  fault.op = site.op;
}

/// Counts a negative index from the end. False, and reported, if it is out of range.
bool resolveIndex(inout int64_t index, const int64_t extent, const FaultSite site) {
  const bool isInRange = index >= -extent && index < extent;
  if (!isInRange) reportBadIndex(site, index, extent);
  if (index < 0) index += extent;
  return isInRange;
}
