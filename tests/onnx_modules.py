"""Small, ordinary PyTorch modules, from both exporters. `./dev release-check` runs it."""

import pytest
import tenon
import torch
import torchvision
from onnx_support import expect
from torch import nn
from torch.nn import functional as f

torch.set_grad_enabled(False)


class Calls(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


@torch.jit.script
def running_states(x):
    state, states = x[0], []
    for step in range(x.size(0)):
        state = torch.tanh(state + x[step])
        states.append(state)
    return torch.stack(states)


@torch.jit.script
def halved_until_small(x):
    while x.abs().max() > 0.1:
        x = x / 2
    return x


def boxes_of(x):
    corners = x[0, 0, :, :4].abs()
    return torch.cat([corners[:, :2], corners[:, :2] + corners[:, 2:] + 1], 1)


BOTH, TORCHSCRIPT, DYNAMO = (False, True), (False,), (True,)
MODULES = {
    "einsum": (lambda x: torch.einsum("bchw,bdhw->bcd", x, x), BOTH),
    "spatial_transformer": (
        lambda x: f.grid_sample(x, f.affine_grid(x[:, 0, :2, :3], x.shape, False), align_corners=False),
        BOTH,
    ),
    "pixel_shuffle": (lambda x: f.pixel_unshuffle(f.pixel_shuffle(x, 2) + 1, 4), BOTH),
    "fold": (lambda x: f.fold(f.unfold(x, 3, padding=1), (8, 8), 3, padding=1), BOTH),
    "activations": (
        lambda x: f.selu(x) + f.celu(x) + f.softsign(x) + f.hardshrink(x) + f.glu(x.repeat(1, 1, 1, 2)),
        BOTH,
    ),
    "norms": (lambda x: f.normalize(x, p=1) + f.local_response_norm(x, 3) + x.norm(dim=1, keepdim=True), BOTH),
    "one_hot": (lambda x: f.one_hot(x.argmax(1), 4).float(), BOTH),
    "masked_select": (lambda x: x[x > 0], BOTH),
    "unique": (lambda x: torch.unique(x.round()), BOTH),
    "cross_entropy": (lambda x: f.cross_entropy(x, x.argmin(1)), BOTH),
    "split": (lambda x: torch.cat(x.split(3, -1)[::-1], -1) + x.unbind(0)[1], BOTH),
    "determinant": (torch.linalg.det, BOTH),
    "stft": (
        lambda x: torch.stft(x.reshape(2, -1), 32, 8, window=torch.hann_window(32), return_complex=False),
        TORCHSCRIPT,
    ),
    "fft": (lambda x: torch.fft.irfft(torch.fft.rfft(x.reshape(1, -1)) * 2), DYNAMO),
    "nms": (lambda x: boxes_of(x)[torchvision.ops.nms(boxes_of(x), x[0, 1, 0], 0.3)], BOTH),
    "roi_align": (lambda x: torchvision.ops.roi_align(x, f.pad(boxes_of(x), (1, 0)), 3, 1.0, 2, True), BOTH),
    "for_loop": (running_states, TORCHSCRIPT),
    "while_loop": (halved_until_small, TORCHSCRIPT),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("name", "dynamo"), [(name, each) for name, (_, ways) in MODULES.items() for each in ways])
def test_a_module_gives_pytorchs_values(name, dynamo, tmp_path):
    torch.manual_seed(0)
    module, x = Calls(MODULES[name][0]).eval(), torch.randn(2, 4, 8, 8)
    torch.onnx.export(
        module, (x,), tmp_path / "m.onnx", input_names=["x"], output_names=["y"], opset_version=20, dynamo=dynamo
    )
    model = tenon.onnx.Model(tmp_path / "m.onnx")
    for given in (x, torch.randn_like(x)):
        expect(model, {"x": given.numpy()}, {"y": module(given).numpy()}, 1e-4)
