"""torchvision's detectors, with seeded weights that are scaled on a photograph so that they do detect things."""

from typing import Any
from unittest import mock

import torch
from onnx_models import Forward
from torchvision import ops
from torchvision.models import detection

from . import samples
from .export import Exportable, Tensors
from .seeded import SeededWeights

DETECTIONS = 20
MIN_SCORE_GAP = 1e-4  # Rounding moves a score by a few millionths, so the order of the detections is stable.


def photograph(height: int, width: int) -> Tensors:
    return {"image": torch.from_numpy(samples.photographs(1, height, width)[0])}


def seed(network: Any, deviations: dict[str, float]) -> None:
    """Runs the network once, and draws each layer's weights as it is reached.

    A layer's output gets a deviation of 1, or the one that `deviations` has for a part of its name.
    """
    weights = SeededWeights()
    hooks: dict[Any, tuple[str, Any]] = {}

    def seed_layer(layer: Any, inputs: tuple[torch.Tensor]) -> None:
        name, hook = hooks.pop(layer)
        hook.remove()
        if isinstance(layer, torch.nn.BatchNorm2d):
            # No mean is subtracted, and most activations pass: otherwise a deep random network amplifies rounding.
            layer.running_var.fill_(inputs[0].square().mean())
            layer.bias.fill_(0.5)
            return
        layer.weight.copy_(torch.from_numpy(weights.draw(tuple(layer.weight.shape))))
        if layer.bias is not None:
            layer.bias.zero_()
        deviation = next((value for part, value in deviations.items() if part in name), 1)
        layer.weight.mul_(deviation / layer(*inputs).std())

    kinds = torch.nn.Conv2d, torch.nn.ConvTranspose2d, torch.nn.Linear, torch.nn.BatchNorm2d
    for name, layer in network.named_modules():
        if isinstance(layer, kinds):
            hooks[layer] = name, layer.register_forward_pre_hook(seed_layer)
    network.eval()([photograph(480, 400)["image"]])


def batched_nms(boxes: torch.Tensor, scores: torch.Tensor, labels: torch.Tensor, threshold: float) -> Any:
    """torchvision's own branches on the number of boxes, which torch.export cannot follow."""
    return ops.nms(boxes + labels[:, None] * (boxes.max() + 1), scores, threshold)


def detector(network: Any, outputs: list[str]) -> Exportable:
    def detect(net: Any, image: torch.Tensor) -> Any:
        with mock.patch.object(
            ops.boxes, "batched_nms", batched_nms if torch.compiler.is_exporting() else ops.batched_nms
        ):
            [found] = net([image])
        return tuple(found[name] for name in outputs)

    cases = [photograph(480, 400), photograph(300, 360)]
    for case in cases:
        scores = network([case["image"]])[0]["scores"]
        if len(scores) < DETECTIONS or -scores.diff().max() < MIN_SCORE_GAP:
            raise ValueError(f"The seeded weights give too few detections, or scores too close to order: {scores}")
    return Exportable(Forward(detect, network), cases[0], {"image": {1: "height", 2: "width"}}, outputs, cases)


def ssdlite() -> Exportable:
    network = detection.ssdlite320_mobilenet_v3_large(weights_backbone=None, detections_per_img=DETECTIONS)
    seed(network, {"regression_head": 0.5})
    return detector(network, ["boxes", "scores", "labels"])


def maskrcnn() -> Exportable:
    limits = {"rpn_post_nms_top_n_test": 100, "box_detections_per_img": DETECTIONS}
    network = detection.maskrcnn_resnet50_fpn(weights_backbone=None, min_size=400, max_size=640, **limits)
    seed(network, {"bbox_pred": 0.2, "cls_score": 2})
    return detector(network, ["boxes", "scores", "labels", "masks"])
