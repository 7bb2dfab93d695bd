"""The workloads in PyTorch, layer for layer as in tf_models.py. Images arrive as NHWC."""

# The framework is not installed where types are checked.
# mypy: allow-subclassing-any, allow-untyped-decorators

from collections.abc import Callable
from itertools import pairwise

import torch
import torch.nn.functional as F
import workloads as wl
from torch import Tensor, nn


class ChannelsFirst(nn.Module):
    """Views NHWC data as NCHW with channels-last strides; nothing is copied."""

    def forward(self, x: Tensor) -> Tensor:
        return x.permute(0, 3, 1, 2)


class FlattenHwc(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.permute(0, 2, 3, 1).flatten(1)


class Residual(nn.Module):
    def __init__(self, branch: list[nn.Module], shortcut: list[nn.Module] | None = None) -> None:
        super().__init__()
        self.branch, self.shortcut = nn.Sequential(*branch), nn.Sequential(*shortcut or [])

    def forward(self, x: Tensor) -> Tensor:
        return self.branch(x) + self.shortcut(x)


class Embeddings(nn.Module):
    def __init__(self, vocabulary: int, width: int) -> None:
        super().__init__()
        self.tokens, self.positions = (
            nn.Embedding(vocabulary, width),
            nn.Embedding(wl.SEQUENCE, width),
        )

    def forward(self, ids: Tensor) -> Tensor:
        return self.tokens(ids) + self.positions.weight


class Attention(nn.Module):
    def __init__(self, width: int, causal: bool) -> None:
        super().__init__()
        self.width, self.causal = width, causal
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = (
            self.qkv(x)
            .view(-1, wl.SEQUENCE, 3, self.width // 64, 64)
            .permute(2, 0, 3, 1, 4)
            .unbind()
        )
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=self.causal)
        return self.out(mixed.transpose(1, 2).reshape(-1, wl.SEQUENCE, self.width))


class Empty(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.offset = nn.Parameter(torch.randn(1))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.offset


class Lstm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm, self.head = nn.LSTM(128, 256, 2, batch_first=True), nn.Linear(256, 10)
        for second_bias in (self.lstm.bias_hh_l0, self.lstm.bias_hh_l1):  # Keras has only one.
            second_bias.requires_grad_(False).zero_()

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.lstm(x)[0][:, -1])


class Dlrm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.bottom = nn.Sequential(*_mlp(13, 512, 256, 64), nn.ReLU(True))
        self.tables = nn.ModuleList(nn.Embedding(wl.DLRM_ROWS, 64) for _ in range(wl.DLRM_TABLES))
        self.top = nn.Sequential(*_mlp(415, 512, 256, 1))
        rows, columns = torch.tril_indices(27, 27, -1)
        self.register_buffer("below_diagonal", rows * 27 + columns)

    def forward(self, x: Tensor, ids: Tensor) -> Tensor:
        bottom = self.bottom(x)
        stacked = torch.stack(
            [bottom, *(table(ids[:, i]) for i, table in enumerate(self.tables))], 1
        )
        pairs = (stacked @ stacked.transpose(1, 2)).flatten(1).index_select(1, self.below_diagonal)
        return self.top(torch.cat([bottom, pairs], 1))


class Chain(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.links = [
            (nn.Parameter(0.05 * torch.randn(16)), nn.Parameter(1 + 0.01 * torch.randn(16)))
            for _ in range(wl.CHAIN_LINKS)
        ]
        # Read from the plain list: indexing a ParameterList costs more than the ops do.
        self.registered = nn.ParameterList(p for link in self.links for p in link)

    def forward(self, x: Tensor) -> Tensor:
        for gain, scale in self.links:
            x = (x + torch.tanh(x) * gain) * scale
        return x


def _mlp(*widths: int) -> list[nn.Module]:
    return [m for a, b in pairwise(widths) for m in (nn.Linear(a, b), nn.ReLU(True))][:-1]


def _feed_forward(width: int) -> list[nn.Module]:
    return [nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)]


def _conv_norm(
    a: int, b: int, size: int, stride: int = 1, groups: int = 1, bias: bool = False
) -> list[nn.Module]:
    return [nn.Conv2d(a, b, size, stride, size // 2, groups=groups, bias=bias), nn.BatchNorm2d(b)]


def _head(width: int, classes: int) -> list[nn.Module]:
    return [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, classes)]


def _resnet50() -> nn.Module:
    """Keras's variant: convolutions have biases, and the first 1x1 of a stage takes the stride."""
    net = [
        ChannelsFirst(),
        *_conv_norm(3, 64, 7, 2, bias=True),
        nn.ReLU(True),
        nn.MaxPool2d(3, 2, 1),
    ]
    width = 64
    for inner, blocks, first_stride in ((64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)):
        for block in range(blocks):
            stride = 1 if block else first_stride
            branch = [*_conv_norm(width, inner, 1, stride, bias=True), nn.ReLU(True)]
            branch += [*_conv_norm(inner, inner, 3, bias=True), nn.ReLU(True)]
            branch += _conv_norm(inner, 4 * inner, 1, bias=True)
            shortcut = None if block else _conv_norm(width, 4 * inner, 1, stride, bias=True)
            net += [Residual(branch, shortcut), nn.ReLU(True)]
            width = 4 * inner
    return nn.Sequential(*net, *_head(width, 1000))


def _mobilenet_v2() -> nn.Module:
    net = [ChannelsFirst(), *_conv_norm(3, 32, 3, 2), nn.ReLU6(True)]
    width = 32
    stages = ((16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1))
    for out, blocks, first_stride in stages:
        for block in range(blocks):
            inner = width if out == 16 else 6 * width
            branch = [] if inner == width else [*_conv_norm(width, inner, 1), nn.ReLU6(True)]
            branch += [
                *_conv_norm(inner, inner, 3, 1 if block else first_stride, inner),
                nn.ReLU6(True),
            ]
            branch += _conv_norm(inner, out, 1)
            net += [Residual(branch)] if block else branch
            width = out
    return nn.Sequential(*net, *_conv_norm(width, 1280, 1), nn.ReLU6(True), *_head(1280, 1000))


def _bert() -> nn.Module:
    net = [Embeddings(wl.BERT_VOCAB, 768), nn.LayerNorm(768, 1e-12)]
    for _ in range(12):
        net += [Residual([Attention(768, causal=False)]), nn.LayerNorm(768, 1e-12)]
        net += [Residual(_feed_forward(768)), nn.LayerNorm(768, 1e-12)]
    return nn.Sequential(*net)


def _cnn() -> nn.Module:
    net: list[nn.Module] = [ChannelsFirst()]
    for a, b in ((1, 32), (32, 64)):
        net += [nn.Conv2d(a, b, 3, padding=1), nn.ReLU(True), nn.MaxPool2d(2)]
    return nn.Sequential(*net, FlattenHwc(), *_mlp(3136, 128, 10))


def _resnet20() -> nn.Module:
    net = [ChannelsFirst(), *_conv_norm(3, 16, 3), nn.ReLU(True)]
    for a, b in pairwise([16] * 4 + [32] * 3 + [64] * 3):
        first = _conv_norm(a, b, 3, b // a)
        if a != b:  # TensorFlow's SAME pads a strided convolution only at the bottom and right.
            first[:1] = [nn.ZeroPad2d((0, 1, 0, 1)), nn.Conv2d(a, b, 3, 2, bias=False)]
        shortcut = None if a == b else _conv_norm(a, b, 1, 2)
        net += [Residual([*first, nn.ReLU(True), *_conv_norm(b, b, 3)], shortcut), nn.ReLU(True)]
    return nn.Sequential(*net, *_head(64, 10))


def _transformer() -> nn.Module:
    net: list[nn.Module] = [Embeddings(wl.GPT_VOCAB, 256)]
    for _ in range(4):
        net += [Residual([nn.LayerNorm(256), Attention(256, causal=True)])]
        net += [Residual([nn.LayerNorm(256), *_feed_forward(256)])]
    return nn.Sequential(*net, nn.LayerNorm(256), nn.Linear(256, wl.GPT_VOCAB, bias=False))


_MODELS: dict[tuple[str, str], Callable[[], nn.Module]] = {
    ("infer", "empty"): Empty,
    ("infer", "mlp"): lambda: nn.Sequential(*_mlp(64, 128, 128, 10)),
    ("infer", "resnet50"): _resnet50,
    ("infer", "mobilenet_v2"): _mobilenet_v2,
    ("infer", "bert"): _bert,
    ("infer", "lstm"): Lstm,
    ("infer", "dlrm"): Dlrm,
    ("infer", "chain"): Chain,
    ("train", "mlp"): lambda: nn.Sequential(*_mlp(784, 512, 512, 10)),
    ("train", "cnn"): _cnn,
    ("train", "resnet20"): _resnet20,
    ("train", "transformer"): _transformer,
}


def build(workload: wl.Workload) -> nn.Module:
    model = _MODELS[workload.suite, workload.model]()
    found = sum(p.numel() for p in model.parameters() if p.requires_grad)
    assert found == workload.parameters, f"{found} parameters, expected {workload.parameters}"
    return model


def inputs(workload: wl.Workload) -> list[Tensor]:
    return [torch.from_numpy(x) for x in wl.inputs(workload).values()]


@torch.no_grad()
def initialise_for_training(model: nn.Module) -> None:
    kernels = wl.Kernels()
    for module in model.modules():
        if isinstance(module, nn.Embedding):
            module.weight.copy_(torch.from_numpy(kernels.draw(*module.weight.shape)))
        elif isinstance(module, nn.Linear | nn.Conv2d):
            outputs, inputs, *window = module.weight.shape
            kernel = torch.from_numpy(kernels.draw(*window, inputs, outputs))
            module.weight.copy_(kernel.permute(3, 2, 0, 1) if window else kernel.T)
            if module.bias is not None:
                module.bias.zero_()


def optimizer(name: str, model: nn.Module) -> torch.optim.Optimizer:
    if name == "resnet20":
        return torch.optim.SGD(model.parameters(), 0.01, momentum=0.9, fused=True)
    if name == "transformer":
        return torch.optim.AdamW(model.parameters(), 3e-4, weight_decay=0.01, fused=True)
    return torch.optim.Adam(model.parameters(), 1e-3, fused=True)
