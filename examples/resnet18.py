"""Compiles ResNet-18, classifies a photograph, and compares with PyTorch."""

import statistics
import sys
import time

import PIL.Image
import skimage.data
import timm
import timm.data
import torch

import polyloom
from benchmarks import measure, timing, workloads

_MODEL = "resnet18.a1_in1k"
_TOLERANCE = 1e-4


def load_model() -> tuple[torch.nn.Module, bool]:
    """Returns ResNet-18, and whether the hub gave its pretrained weights."""
    try:
        return timm.create_model(_MODEL, pretrained=True).eval(), True
    except Exception as error:  # The hub's client has many ways to fail.
        print(f"The hub did not answer ({type(error).__name__}).")
    torch.manual_seed(0)
    model = timm.create_model(_MODEL)
    return workloads.with_statistics(model, torch.empty(1, 3, 224, 224)), False


def load_photograph(model: torch.nn.Module) -> torch.Tensor:
    """Returns scikit-image's cat, prepared as `model` expects."""
    prepare = timm.data.create_transform(
        **timm.data.resolve_data_config(model=model)
    )
    image: torch.Tensor = prepare(PIL.Image.fromarray(skimage.data.chelsea()))
    return image[None].contiguous()


def top_five(logits: torch.Tensor) -> list[int]:
    """Returns the likeliest classes, best first."""
    return logits[0].topk(5).indices.tolist()


def main() -> int:
    """Returns 1 unless the answer is PyTorch's."""
    model, pretrained = load_model()
    print(
        f"Weights: pretrained timm/{_MODEL}"
        if pretrained
        else "Weights: seeded, so the classes below mean nothing"
    )
    image = load_photograph(model)
    threads = torch.get_num_threads()

    print("Exporting and compiling ...", flush=True)
    start = time.perf_counter()
    compiled = polyloom.compile(model, (image,))
    print(f"Done in {time.perf_counter() - start:.1f} s.\n")
    with torch.inference_mode():
        logits, expected = compiled(image), model(image)
        peers = measure.eager_variants(model, (image,))
        times = timing.interleave(
            {"Polyloom": lambda: compiled(image), **peers}, 7
        )

    print("A photograph of a cat is:")
    classes = timm.data.ImageNetInfo()
    for index in top_five(logits):
        chance = logits[0].softmax(0)[index]
        print(f"  {chance:6.1%}  {classes.index_to_description(index)}")
    agrees = top_five(logits) == top_five(expected)
    error = measure.relative_error(logits, expected)
    print(f"PyTorch's top five are {'the same' if agrees else 'others'}.")
    print(f"Relative error against PyTorch: {error:.1e}\n")

    print(f"Time a call, on {threads} threads:")
    print(f"  {statistics.median(times['Polyloom']) * 1e3:6.1f} ms  Polyloom")
    for peer in peers:
        ratio = timing.speedup(times["Polyloom"], times[peer])
        print(
            f"  {statistics.median(times[peer]) * 1e3:6.1f} ms  PyTorch {peer}"
            f" ({ratio:.2f} times as long)"
        )
    return 0 if agrees and error <= _TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main())
