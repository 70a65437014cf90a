"""Compiles a model of transformers, for its own generate()."""

import copy
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from torch.export import Dim
from transformers import modeling_outputs

from polyloom import _arrays, _core, _program, _progress, _steps
from polyloom._decoder import Decoder, compile_part
from polyloom._options import Options

__all__ = ["compile"]

_USUAL_LENGTH = 2048
_LEAST_LENGTH = 8


class _Generator:
    """Comes before a model's own class. Calls record no gradients."""

    _decoder: Decoder

    def save(self, path: str | os.PathLike[str], batch_size: int = 1) -> None:
        """Writes a library whose state is the cache, its header and weights.

        It takes `input_ids` and an `attention_mask` over all tokens so far, and
        gives the logits of the last token.
        """
        with _compiling(self):
            self._decoder.save(path, batch_size)


class _CausalModel(_Generator):
    config: Any

    def forward(
        self,
        input_ids: torch.Tensor | None = None,
        attention_mask: torch.Tensor | None = None,
        position_ids: torch.Tensor | None = None,
        past_key_values: Any = None,
        use_cache: bool | None = None,
        logits_to_keep: int | torch.Tensor = 0,
        return_dict: bool | None = None,
        **others: Any,
    ) -> Any:
        _refuse(others)
        if input_ids is None:
            raise TypeError("a compiled model needs input_ids")
        cache = past_key_values
        if cache is None:
            keeps = (
                getattr(self.config, "use_cache", True)
                if use_cache is None
                else use_cache
            )
            if not keeps and attention_mask is None:
                _refuse_packed(position_ids)
            cache = _steps.new_cache(has_encoder=False)
        output = modeling_outputs.CausalLMOutputWithPast(
            logits=self._decoder(
                cache, input_ids, position_ids, attention_mask, logits_to_keep
            ),
            past_key_values=None if use_cache is False else cache,
        )
        return output.to_tuple() if return_dict is False else output


class _EncoderDecoder(_Generator):
    _encoder: Any
    main_input_name: str

    def get_encoder(self, modality: str | None = None) -> Any:
        return self._encoder

    def forward(
        self,
        values: torch.Tensor | None = None,
        /,
        attention_mask: torch.Tensor | None = None,
        decoder_input_ids: torch.Tensor | None = None,
        decoder_attention_mask: torch.Tensor | None = None,
        *,
        encoder_outputs: Any = None,
        past_key_values: Any = None,
        use_cache: bool | None = None,
        logits_to_keep: int | torch.Tensor = 0,
        return_dict: bool | None = None,
        **others: Any,
    ) -> Any:
        values = others.pop(self.main_input_name, values)
        positions = others.pop("decoder_position_ids", None)
        _refuse(others)
        if decoder_input_ids is None:
            raise TypeError("a compiled model needs decoder_input_ids")
        if encoder_outputs is None:
            encoder_outputs = self._encoder(values, attention_mask)
        hidden, mask = encoder_outputs[0], attention_mask
        if mask is None or self.main_input_name != "input_ids":
            mask = hidden.new_ones(hidden.shape[:2])
        cache = past_key_values
        if cache is None:
            cache = _steps.new_cache(has_encoder=True)
        output = modeling_outputs.Seq2SeqLMOutput(
            logits=self._decoder(
                cache,
                decoder_input_ids,
                positions,
                decoder_attention_mask,
                logits_to_keep,
                (hidden, mask.bool()),
            ),
            past_key_values=None if use_cache is False else cache,
            encoder_last_hidden_state=hidden,
        )
        return output.to_tuple() if return_dict is False else output


class _Encoder(torch.nn.Module):
    """Only a call shows the shape of its input, so the first one compiles."""

    def __init__(self, model: Any, options: Options) -> None:
        super().__init__()
        self.main_input_name = model.main_input_name
        self._module = _steps.Encoder(model.get_encoder())
        self._options = options
        self._programs: dict[Any, _program.Program] = {}

    def forward(
        self,
        values: Any = None,
        /,
        attention_mask: torch.Tensor | None = None,
        return_dict: bool | None = None,
        **others: Any,
    ) -> Any:
        values = others.pop(self.main_input_name, values)
        # generate() passes its arguments for the decoder too.
        _refuse({x: y for x, y in others.items() if x.startswith("output_")})
        is_text = self.main_input_name == "input_ids"
        inputs = [values]
        if is_text:
            mask = attention_mask
            inputs.append(torch.ones_like(values) if mask is None else mask)
            inputs[1] = inputs[1].bool()
        kind = values.dtype, None if is_text else values.shape[1:]
        if kind not in self._programs:
            with _compiling(self):
                self._programs[kind] = self._compile(inputs, is_text)
        return modeling_outputs.BaseModelOutput(self._programs[kind](*inputs))

    def _compile(self, inputs: list[Any], is_text: bool) -> _program.Program:
        shape = [_LEAST_LENGTH] if is_text else inputs[0].shape[1:]
        examples = [x.new_zeros(2, *shape) for x in inputs]
        sizes = {0: Dim("batch", min=1)}
        if is_text:
            examples[1][:, 0] = True
            config = self._module.model.config
            most = getattr(config, "max_position_embeddings", None)
            sizes[1] = Dim("source", min=1, max=most)
        shapes = (sizes,) * len(inputs)
        return compile_part(
            self._module, examples, lambda: examples, shapes, self._options
        )


@contextmanager
def _compiling(module: Any) -> Iterator[None]:
    weights = list(module.parameters())
    with _progress.shown("tracing"), _arrays.on_gpu_of(weights):
        yield


def _refuse(arguments: dict[str, Any]) -> None:
    given = [
        x for x, y in arguments.items() if y is not None and y is not False
    ]
    if given:
        raise _core.UnsupportedError(
            f"a compiled model does not take {', '.join(given)}"
        )


def _refuse_packed(positions: torch.Tensor | None) -> None:
    """Without a cache or a mask, transformers keeps their sequences apart."""
    if positions is not None and (positions.diff() != 1).any():
        raise _core.UnsupportedError(
            "a compiled model does not take several sequences in one row"
        )


def _usual_length(model: Any) -> int:
    config = model.config.get_text_config(decoder=True)
    names = "max_position_embeddings", "max_target_positions"
    limits = (getattr(config, x, None) or _USUAL_LENGTH for x in names)
    return min(_USUAL_LENGTH, *limits)


def compile(model: Any, max_length: int | None = None, **options: Any) -> Any:
    """Returns a model of the same class, with the weights that `model` has now.

    Args:
      model: one that generates text. It stays as it is.
      max_length: the most tokens of a prompt and its reply. By default 2,048,
        or as many as the model has positions if those are fewer.
      **options: those of polyloom.compile, such as `weights`. The target is by
        default that of the model's device.
    """
    if not isinstance(model, transformers.GenerationMixin):
        raise TypeError(f"a {type(model).__name__} does not generate text")
    original: Any = model
    if original.training:
        raise ValueError(
            "the model is in training mode, but a compiled one only generates"
        )
    if max_length is None:
        max_length = _usual_length(original)
    if max_length < _LEAST_LENGTH:
        raise ValueError(f"max_length is {max_length}, below {_LEAST_LENGTH}")
    if original.device.type == "cuda":
        options.setdefault("target", "cuda")
    settings = Options(**{"tf32": False, **options})

    has_encoder = original.config.is_encoder_decoder
    kind = type(original)
    bases = _EncoderDecoder if has_encoder else _CausalModel, kind
    fast = copy.copy(original)
    # transformers finds a model's traits by its class's name and module.
    fast.__class__ = type(kind.__name__, bases, {"__module__": kind.__module__})
    # The library has done what the model's own forward and hooks do.
    vars(fast).pop("forward", None)
    for name, hooks in vars(original).items():
        if name.startswith("_forward_") and isinstance(hooks, dict):
            vars(fast)[name] = type(hooks)()
    fast.generation_config = copy.deepcopy(original.generation_config)
    fast.generation_config.cache_implementation = None
    with _compiling(original):
        fast._decoder = Decoder(original, max_length, settings)
    if has_encoder:  # The two models share their list of submodules.
        vars(fast)["_encoder"] = _Encoder(original, settings)
    return fast
