"""One export serves the sizes that its guards allow, and no others."""

import pytest
import torch
from torch import nn
from torch.export import Dim

from frontends.torch import testing


def test_the_batch_enters_the_arithmetic(path, decompose):
    def f(x, w):
        n = x.shape[0]
        y = (x @ w).relu() / (n + 1)
        return y.reshape(-1, 2), x.sum(0), x.mean(0), torch.arange(n), n

    w = torch.randn(8, 8)
    testing.export(f, [w * 2, w], path, decompose, ({0: Dim("n")}, None))
    for n in (37, 1, 0):
        testing.assert_matches(path, f, [torch.randn(n, 8), w])


def test_shifted_slices_of_a_length_that_may_be_zero(path):
    def f(x):
        return torch.diff(x, prepend=x[:1] - 1)

    testing.export(f, [torch.randn(9)], path, False, ({0: Dim("n", max=50)},))
    for n in (37, 1):
        testing.assert_matches(path, f, [torch.randn(n)])


def test_images_of_any_size(path, decompose):
    model = nn.Sequential(
        nn.Conv2d(3, 8, 3, 2, 1),
        nn.BatchNorm2d(8),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(3, 2, 1),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(8, 5),
    ).eval()
    sizes = {0: Dim("n"), 2: Dim.AUTO, 3: Dim.AUTO}
    testing.export(
        model, [torch.randn(2, 3, 20, 24)], path, decompose, (sizes,)
    )
    for shape in [(1, 3, 33, 18), (3, 3, 9, 10)]:
        testing.assert_matches(path, model, [torch.randn(shape)])


def test_derived_dimensions_and_ranges(path):
    def f(x, y):
        return x + y[1::2]

    n = Dim("n", max=9)
    example = [torch.randn(4), torch.randn(9)]
    testing.export(f, example, path, dynamic_shapes=({0: n}, {0: 2 * n + 1}))
    testing.assert_matches(path, f, [torch.randn(9), torch.randn(19)])
    for sizes in [(10, 21), (4, 10)]:
        with pytest.raises(testing.RefusedError, match="args_"):
            testing.run(path, [torch.randn(size) for size in sizes])


def test_branches_on_sizes_restrict_the_inputs(path):
    def f(x):
        return x.view(-1, 4) * (2 if x.shape[0] < 30 else 3)

    testing.export(f, [torch.randn(16)], path, dynamic_shapes=({0: Dim.AUTO},))
    testing.assert_matches(path, f, [torch.randn(28)])
    for size in (18, 32):
        with pytest.raises(testing.RefusedError, match=str(size)):
            testing.run(path, [torch.randn(size)])


def test_guards_find_nested_and_keyword_inputs(path):
    class Model(nn.Module):
        def forward(self, batch, *, Extra):
            return batch["image"][0].view(-1, 3), Extra.view(-1, 2)

    x, y = torch.randn(12), torch.randn(8)
    sizes = {"batch": {"image": [{0: Dim.AUTO}]}, "Extra": {0: Dim.AUTO}}
    program = torch.export.export(
        Model(), ({"image": [x]},), {"Extra": y}, dynamic_shapes=sizes
    )
    torch.export.save(program, path)
    outputs = testing.run(path, [torch.randn(9), torch.randn(10)])
    assert [output.shape for output in outputs] == [(3, 3), (5, 2)]
    with pytest.raises(testing.RefusedError, match="batch_image_0"):
        testing.run(path, [torch.randn(10), y])


def test_a_guard_that_is_no_range_is_checked_in_each_call(path):
    def f(x):
        return x * (2 if x.shape[0] % 3 == 1 and x.shape[0] != 4 else 3)

    testing.export(f, [torch.randn(7)], path, dynamic_shapes=({0: Dim.AUTO},))
    testing.assert_matches(path, f, [torch.randn(10)])
    for size, guard in [(8, r"% 3\) == 1"), (4, "!= 4")]:
        with pytest.raises(testing.RefusedError, match=rf"size\(\).*{guard}"):
            testing.run(path, [torch.randn(size)])


def test_arithmetic_on_sizes(path, decompose):
    def f(x):
        n = x.shape[0]
        return (
            x * n**-0.5,
            x[: torch.sym_int(n / 3)],
            x[: torch.sym_int(n * 0.3)],
            x.new_ones(torch.sym_min(n, 5) + n % 4),
            x.int() + (n > 9),
            x / torch.sym_sqrt(n),
        )

    sizes = ({0: Dim.DYNAMIC},)
    testing.export(f, [torch.randn(20)], path, decompose, sizes)
    for n in (10, 31):
        testing.assert_matches(path, f, [torch.randn(n)])


def test_an_int_is_an_input_of_rank_0(path):
    def f(x, k):
        return x[:k] * (k if k % 2 == 1 else 0)

    x = torch.randn(9)
    testing.export(f, [x, 5], path, dynamic_shapes=(None, Dim.DYNAMIC))
    torch.testing.assert_close(
        testing.run(path, [x, torch.tensor(3)]), [f(x, 3)]
    )
    with pytest.raises(testing.RefusedError, match="% 2"):
        testing.run(path, [x, torch.tensor(4)])
