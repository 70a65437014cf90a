"""Lets a trace pass an `if` on a tensor, such as a test of the position.

It takes the side that eager has taken there, and each call checks that again.
"""

from typing import Any

import torch
from torch._subclasses.fake_tensor import is_fake

from polyloom import _tracer


class AsInEager(torch.overrides.TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self._answers: dict[_tracer.Site, set[bool]] = {}

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is not torch.Tensor.__bool__:
            return func(*args, **(kwargs or {}))
        answers = self._answers.setdefault(_tracer.caller(), set())
        if not is_fake(args[0]):
            answers.add(answer := bool(args[0]))
            return answer
        if len(answers) != 1:
            return func(*args)
        (answer,) = answers
        torch._assert_async(
            args[0].bool() == answer,
            "the model takes another branch here than at the start of a text, "
            "for which it was compiled",
        )
        return answer
