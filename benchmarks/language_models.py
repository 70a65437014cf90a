"""Times a language model under polyloom.transformers, beside its peers."""

import argparse
import functools
import importlib
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

import polyloom.transformers
from benchmarks import timing

PROMPT, REPLY, POSITIONS = 512, 64, (0, 1000)
MAX_LENGTH = 2048
NARROWINGS: dict[str, dict[str, str]] = {
    "as given": {},
    "weights int8": {"weights": "int8"},
    "compute int8": {"compute": "int8"},
    "weights int4": {"weights": "int4"},
    "weights int4, compute int8": {"weights": "int4", "compute": "int8"},
}


class Transformers:
    """A model of transformers, compiled or not."""

    def __init__(self, model: Any) -> None:
        self._model = model

    def logits(self, tokens: torch.Tensor) -> Any:
        return self._model(tokens[None]).logits[0].float()

    def prompt(self, tokens: torch.Tensor) -> Any:
        return self._model(tokens[None], logits_to_keep=1).past_key_values

    def stepper(self, tokens: torch.Tensor) -> timing.Call:
        """Each call takes the last token again."""
        cache, last = self.prompt(tokens), tokens[None, -1:]

        def step() -> None:
            cache.crop(-1)
            self._model(last, past_key_values=cache)

        return step

    def reply(self, tokens: torch.Tensor) -> None:
        lengths = {"min_new_tokens": REPLY, "max_new_tokens": REPLY}
        self._model.generate(tokens[None], do_sample=False, **lengths)


class LlamaCpp:
    """A GGUF file, through llama-cpp-python."""

    def __init__(self, path: Path) -> None:
        self._open = functools.partial(
            importlib.import_module("llama_cpp").Llama,
            str(path),
            n_ctx=MAX_LENGTH,
            n_threads=torch.get_num_threads(),
            n_threads_batch=torch.get_num_threads(),
            verbose=False,
        )
        # Its fused attention is the faster one for prompts and long caches.
        self._fast = functools.partial(self._open, flash_attn=True)
        self._model = self._fast()

    def logits(self, tokens: torch.Tensor) -> Any:
        model = self._open(logits_all=True)
        model.eval(tokens.tolist())
        return torch.tensor(np.array(model.scores[: len(tokens)]))

    def prompt(self, tokens: torch.Tensor) -> None:
        self._model.reset()
        self._model.eval(tokens.tolist())

    def stepper(self, tokens: torch.Tensor) -> timing.Call:
        model, ids = self._fast(), tokens.tolist()
        model.eval(ids)

        def step() -> None:
            model.n_tokens -= 1
            model.eval(ids[-1:])

        return step


def divergence(exact: torch.Tensor, logits: torch.Tensor) -> float:
    """Kullback and Leibler's, for the mean token."""
    p, q = exact.log_softmax(-1), logits.log_softmax(-1)
    return float((p.exp() * (p - q)).sum(-1).mean())


def rates(
    contenders: dict[str, Any],
    make_call: Callable[[Any], timing.Call],
    tokens: int,
    rounds: int,
) -> dict[str, str]:
    calls = {name: make_call(x) for name, x in contenders.items()}
    times = timing.interleave(calls, rounds)
    return {x: f"{tokens / statistics.median(y):.0f}" for x, y in times.items()}


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--model", default="HuggingFaceTB/SmolLM2-135M-Instruct"
    )
    parser.add_argument("--text", type=Path, required=True, help="real text")
    parser.add_argument("--gguf", type=Path, nargs="*", default=[])
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)

    load = transformers.AutoModelForCausalLM.from_pretrained
    tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.model)
    text = torch.tensor(tokenizer(arguments.text.read_text()).input_ids)
    if len(text) <= max(POSITIONS):
        parser.error(f"the text needs more than {max(POSITIONS)} tokens")
    prompt, model = text[:PROMPT], load(arguments.model)
    exact = load(arguments.model, dtype=torch.float32)(prompt[None]).logits[0]

    own: dict[str, Any] = {"Eager": Transformers(model)}
    ready = {}
    for name, options in NARROWINGS.items():
        start = time.perf_counter()
        fast = polyloom.transformers.compile(model, MAX_LENGTH, **options)
        ready[f"Polyloom, {name}"] = f"{time.perf_counter() - start:.1f}"
        own[f"Polyloom, {name}"] = Transformers(fast)
    contenders = own | {x.stem: LlamaCpp(x) for x in arguments.gguf}

    rate = functools.partial(rates, rounds=arguments.rounds)
    columns = {
        "Prompt": rate(contenders, lambda x: lambda: x.prompt(prompt), PROMPT)
    }
    for position in POSITIONS:
        seen = text[: position + 1]
        columns[f"Token {position}"] = rate(
            contenders, functools.partial(lambda y, x: x.stepper(y), seen), 1
        )
    columns["generate"] = rate(own, lambda x: lambda: x.reply(text[:8]), REPLY)
    columns["KL"] = {
        name: f"{divergence(exact, x.logits(prompt)):.4f}"
        for name, x in contenders.items()
    }
    columns["Ready, s"] = ready
    print("| Tokens a second |", " | ".join(columns), "|")
    print("|---|" + "--:|" * len(columns))
    for name in contenders:
        cells = (column.get(name, "") for column in columns.values())
        print(f"| {name} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
