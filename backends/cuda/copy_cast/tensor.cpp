#include <algorithm>

#include "copy_cast/copy_cast.hpp"
#include "runtime/queue.hpp"

namespace tenon::cuda {
namespace {

class CudaTensorImpl final : public TensorImpl {
 public:
  using TensorImpl::TensorImpl;

  void copyCast(Context& context, const Copy& copy) override {
    if (!permute(streamOf(context), copy)) cuda::copyCast(streamOf(context), copy);
  }

  void copyCastFromHost(Context& context, const Copy& copy) override {
    if (copy.pinned) return cuda::copyCast(streamOf(context), copy);
    if (copy.isOneValue() && copy.keepsBits()) return fill(streamOf(context), copy);
    stageUpload(queueOf(context), copy);
  }

  void copyCastToHost(Context& context, const Copy& copy) override {
    if (copy.pinned) return cuda::copyCast(streamOf(context), copy);
    stageDownload(queueOf(context), copy);
    queueOf(context).reportFault();
  }

  bool copyCastFromPeer(Context& context, const Copy& copy, Device peer) override {
    if (const cudaError_t status = cudaDeviceEnablePeerAccess(peer.index(), 0); status != cudaSuccess) {
      cudaGetLastError();
      if (status != cudaErrorPeerAccessAlreadyEnabled) return false;
    }
    cuda::copyCast(streamOf(context), copy);
    return true;
  }
};

const Registrar<backend::MakeTensorImpl> tensorRegistrar(kName, kAllDTypes, backend::makeTensorImpl<CudaTensorImpl>);

}  // namespace
}  // namespace tenon::cuda
