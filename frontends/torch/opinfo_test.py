"""A seeded part of PyTorch's OpInfo suite, and the judge of all of it."""

import random
import types

import pytest
import torch

from frontends.torch import opinfo
from frontends.torch.opinfo import Verdict

ENTRIES = opinfo.entries()
pytestmark = pytest.mark.filterwarnings("ignore")


def test_a_seeded_subset():
    names = random.Random(0).sample(sorted(ENTRIES), 60)
    outcomes = {name: opinfo.check(ENTRIES[name]) for name in names}
    bad = (Verdict.WRONG, Verdict.FAILED)
    assert not {n: x.detail for n, x in outcomes.items() if x.verdict in bad}
    matched = [x for x in outcomes.values() if x.verdict is Verdict.MATCHED]
    assert len(matched) >= 40, opinfo.summary(outcomes)


def test_a_refusal_names_the_operator():
    outcome = opinfo.check(ENTRIES["linalg.qr"], count=1)
    assert outcome.verdict is Verdict.REFUSED
    assert outcome.refused_operators() == {"linalg_qr"}


class Deceptive:
    """Traces as something else than it computes."""

    name = "deceptive"

    def sample_inputs(self, device, dtype):
        yield types.SimpleNamespace(input=torch.ones(3), args=(), kwargs={})

    def __call__(self, x):
        return x * (1.0 if type(x) is torch.Tensor else 1.001)


def test_a_small_error_is_noticed():
    assert opinfo.check(Deceptive()).verdict is Verdict.WRONG
