"""Convolutions and pooling."""

from torch import nn, randn

from benchmarks.sweeping.program import LAYER_TYPES, Case, Size, program

_BATCH = Size(1, 64)
_CHANNELS = Size(3, 512)
_SIDE = Size(7, 256)
_PLANES = "b*c*side*side b*f*side*side"


@program(
    b=_BATCH,
    c=_CHANNELS,
    f=_CHANNELS,
    side=_SIDE,
    taps=(1, 3, 3, 5, 7),
    stride=(1, 1, 2),
    varies="b",
    tensors=_PLANES,
    work="b*c*f*side*side*taps*taps",
    types=LAYER_TYPES,
)
def conv2d(b: int, c: int, f: int, side: int, taps: int, stride: int) -> Case:
    return nn.Conv2d(c, f, taps, stride, taps // 2), randn(b, c, side, side)


@program(
    b=_BATCH,
    c=_CHANNELS,
    f=_CHANNELS,
    side=_SIDE,
    varies="side",
    tensors=_PLANES,
    work="b*c*f*side*side",
    operations=1 << 28,
    types=LAYER_TYPES,
)
def conv_norm_silu(b: int, c: int, f: int, side: int) -> Case:
    layers = (
        nn.Conv2d(c, f, 3, padding=1, bias=False),
        nn.BatchNorm2d(f),
        nn.SiLU(),
    )
    return nn.Sequential(*layers), randn(b, c, side, side)


@program(
    b=_BATCH,
    c=_CHANNELS,
    side=_SIDE,
    taps=(3, 5, 7),
    stride=(1, 2),
    varies="b",
    tensors="b*c*side*side",
    elements=1 << 23,
    types=LAYER_TYPES,
)
def depthwise(b: int, c: int, side: int, taps: int, stride: int) -> Case:
    return nn.Conv2d(c, c, taps, stride, taps // 2, groups=c), randn(
        b, c, side, side
    )


@program(
    b=_BATCH,
    c=Size(1, 512),
    f=_CHANNELS,
    n=Size(16, 1 << 16),
    taps=(3, 5, 9),
    dilation=(1, 1, 4),
    varies="n",
    tensors="b*c*n b*f*n",
    work="b*c*f*n*taps",
)
def conv1d(b: int, c: int, f: int, n: int, taps: int, dilation: int) -> Case:
    padding = dilation * (taps // 2)
    return nn.Conv1d(c, f, taps, 1, padding, dilation), randn(b, c, n)


@program(
    c=Size(1, 64),
    f=Size(4, 64),
    side=Size(4, 64),
    tensors="c*side*side*side f*side*side*side",
    work="c*f*side*side*side",
    operations=1 << 26,
)
def conv3d(c: int, f: int, side: int) -> Case:
    return nn.Conv3d(c, f, 3, padding=1), randn(1, c, side, side, side)


@program(
    b=Size(1, 16),
    c=_CHANNELS,
    f=_CHANNELS,
    side=Size(4, 128),
    varies="b",
    tensors=_PLANES,
    elements=1 << 22,
    work="b*c*f*side*side",
    operations=1 << 27,
)
def conv_transpose(b: int, c: int, f: int, side: int) -> Case:
    return nn.ConvTranspose2d(c, f, 4, 2, 1), randn(b, c, side, side)


@program(
    b=_BATCH,
    c=_CHANNELS,
    side=_SIDE,
    kind=("max", "average", "global"),
    varies="b",
    tensors="b*c*side*side",
)
def pooling(b: int, c: int, side: int, kind: str) -> Case:
    layers = {
        "max": nn.MaxPool2d(3, 2, 1),
        "average": nn.AvgPool2d(2),
        "global": nn.AdaptiveAvgPool2d(1),
    }
    return layers[kind], randn(b, c, side, side)
