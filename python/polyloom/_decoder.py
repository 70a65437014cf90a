"""One library for the prompt and each later token of a language model."""

import functools
import os
from collections.abc import Callable, Sequence
from typing import Any

import torch
import transformers
from torch.export import Dim

from polyloom import _core, _kv_cache, _origin, _program, _source, _steps
from polyloom._options import Options

Tensors = Sequence[torch.Tensor]

# A longer prompt is taken in pieces, which bounds the temporaries.
_PIECE = 512
_TYPICAL_TOKENS = 128
_TYPICAL_BATCH = 2  # PyTorch takes a size of 1 for a fixed one.


def _trace(module: Any, inputs: Tensors, shapes: Any) -> _source.Source:
    try:
        return _program.read(module, tuple(inputs), None, shapes, None)
    except torch._dynamo.exc.UserError as error:
        if "Constraints violated" not in str(error):
            raise
        raise _core.UnsupportedError(
            "the model takes other branches for other numbers of tokens or of "
            "rows; a smaller max_length may avoid them"
        ) from error


def compile_part(
    module: Any,
    small: Tensors,
    typical: Callable[[], Tensors],
    shapes: Any,
    options: Options,
) -> _program.Program:
    """Traces `module` on the typical inputs, unless the cache knows it."""
    with _steps.tracing():
        config = module.model.config.to_json_string(use_diff=False)
        facts = transformers.__version__, config, shapes
        origin = _origin.of_call(module, small, transformers, facts)
        if found := _program.find(origin, options):
            return found
        source = _trace(module, typical(), shapes)
    return _program.build(source, options, origin)


class Decoder:
    def __init__(self, model: Any, max_length: int, options: Options) -> None:
        self._model, self._options = model, options
        self._has_encoder = model.config.is_encoder_decoder
        self._max_length = max_length
        # PyTorch would trace a full cache apart, since it has no gaps.
        self._room = max_length + 1
        _kv_cache.check_kinds(
            transformers.DynamicCache(config=model.config).layers,
            f"{type(model).__name__} keeps more than keys and values",
        )
        with _steps.tracing():
            first = _steps.first_cache(model, self._encoded(1, 1))
        self._like = _kv_cache.tensors_of(_kv_cache.own_part(first))
        if not self._like:
            raise _core.UnsupportedError(
                f"{type(model).__name__} keeps no keys and values"
            )
        self._usual_positions = self._find_usual_positions()

        batch, source = Dim("batch", min=1), Dim("source", min=1)
        self._count, self._length, kept = (
            Dim(x, min=1, max=max_length) for x in ("count", "length", "kept")
        )
        rest: list[Any] = [{0: batch}] * len(self._like)
        if self._has_encoder:
            encoded = ({0: batch, 1: source},) * 2
            rest += [*[{0: batch, 2: source}] * len(self._like), *encoded]
            self._cross_attention = compile_part(
                _steps.CrossAttention(model),
                self._encoded(_TYPICAL_BATCH, 3),
                lambda: self._encoded(_TYPICAL_BATCH, _TYPICAL_TOKENS),
                encoded,
                options,
            )
        tokens, mask = ({0: batch, 1: x} for x in (self._count, self._length))
        self._step = compile_part(
            _steps.Step(model),
            self._examples(_TYPICAL_BATCH, 3, 3),
            functools.partial(self._typical_examples, _TYPICAL_BATCH),
            (tokens, tokens, mask, {0: kept}, tuple(rest)),
            options,
        )

    def __call__(
        self,
        cache: Any,
        tokens: torch.Tensor,
        positions: torch.Tensor | None,
        mask: torch.Tensor | None,
        kept: int | torch.Tensor,
        encoded: Tensors = (),
    ) -> Any:
        """Returns the logits, for `kept` as transformers means it."""
        if tokens.dim() != 2 or tokens.dtype not in (torch.int32, torch.int64):
            raise ValueError(
                f"the tokens are {tokens.dtype}{list(tokens.shape)}, and not "
                "rows of integers"
            )
        batch, count = tokens.shape
        own = _kv_cache.own_part(cache)
        _kv_cache.check_kinds(own.layers, "only a DynamicCache can be passed")
        length = own.get_seq_length() + count
        if length > self._max_length:
            raise _core.Error(
                f"the sequence would have {length} tokens, but the model was "
                f"compiled with max_length={self._max_length}"
            )
        if mask is None:
            mask = tokens.new_ones(batch, length)
        if mask.shape != (batch, length) or count == 0:
            raise ValueError(
                f"the attention mask has the shape {list(mask.shape)}, for "
                f"{batch} rows of {length - count} cached tokens and {count} "
                "new ones"
            )
        if positions is None:
            if self._usual_positions is None:
                raise TypeError("a call of this model needs its position_ids")
            positions = self._usual_positions(mask, count)
        rooms = _kv_cache.rooms_of(own, self._like, batch, self._room)
        if encoded:
            rooms += [*self._attended(cache, encoded), *encoded]

        inputs = tokens.long(), positions.long().expand(batch, -1), mask.bool()
        places = torch.arange(count, device=tokens.device)
        indices = places[-kept:] if isinstance(kept, int) else places[kept]
        if count <= _PIECE and len(indices) > 0:
            logits = self._step(*inputs, indices, *rooms)
        else:
            logits = self._in_pieces(inputs, indices, rooms)
        for layer in own.layers:
            layer.lengths = [length, length]
        return logits

    def save(self, path: str | os.PathLike[str], batch: int) -> None:
        if self._has_encoder:
            raise _core.UnsupportedError("only a decoder alone can be saved")
        with _steps.tracing():
            tokens, _, mask, _, *rooms = self._typical_examples(batch)
            module = _steps.StepWithState(self._model, rooms)
            module(tokens[:, :2], mask[:, :2])  # Shows its branches.
            for room in rooms:
                room.zero_()
            shapes = {1: self._count}, {1: self._length}
            source = _trace(module, (tokens, mask), shapes)
        _program.save(source, self._options, path)

    def _attended(self, cache: Any, encoded: Tensors) -> list[torch.Tensor]:
        """The keys and values of an encoder's result, which are made once."""
        held = cache.cross_attention_cache
        if held.get_seq_length() == 0:
            tensors = self._cross_attention(*encoded)
            for i in range(len(tensors) // 2):
                held.update(tensors[2 * i], tensors[2 * i + 1], i)
                cache.is_updated[i] = True
        return _kv_cache.tensors_of(held)

    def _in_pieces(
        self, inputs: Tensors, indices: torch.Tensor, rooms: Tensors
    ) -> Any:
        tokens, positions, mask = inputs
        past = mask.shape[1] - tokens.shape[1]
        wanted, order = torch.unique(indices, return_inverse=True)
        parts = []
        for begin in range(0, tokens.shape[1], _PIECE):
            end = begin + _PIECE
            own = wanted[(wanted >= begin) & (wanted < end)] - begin
            logits = self._step(
                tokens[:, begin:end],
                positions[:, begin:end],
                mask[:, : past + end],
                own if len(own) > 0 else own.new_zeros(1),
                *rooms,
            )
            parts.append(logits[:, : len(own)])
        return torch.cat(parts, 1)[:, order]

    def _find_usual_positions(self) -> Callable[..., torch.Tensor] | None:
        """How the model numbers its tokens where the caller does not."""
        mask = torch.tensor([[0, 1, 1]], device=self._model.device)
        tokens, last = mask.cumsum(1) + 3, mask[0, :1] + 2

        def logits(positions: torch.Tensor | None) -> Any:
            cache = _steps.new_cache(self._has_encoder)
            inputs = tokens, positions, mask, last, self._encoded(1, 3)
            with torch.no_grad():
                return _steps.logits_of(self._model, cache, *inputs)

        usual = logits(None)
        for rule in (_steps.plain_positions, _steps.counted_positions):
            if torch.equal(logits(rule(mask, 3)), usual):
                return rule
        return None

    def _encoded(self, batch: int, length: int) -> Tensors:
        if not self._has_encoder:
            return ()
        model = self._model
        hidden = torch.ones(batch, length, model.config.hidden_size)
        mask = self._mask(batch, length)
        return hidden.to(model.device, model.dtype), mask

    def _mask(self, batch: int, length: int) -> torch.Tensor:
        """With padding, eager takes the path that tracing does."""
        places = torch.arange(length, device=self._model.device)
        return (places != 1).repeat(batch, 1)

    def _examples(self, batch: int, length: int, room: int) -> Tensors:
        mask = self._mask(batch, length)
        tokens = mask.new_zeros(batch, length // 2 + 1, dtype=torch.long)

        def zeros(positions: int) -> Tensors:
            rooms = (
                _kv_cache.room_like(x, batch, positions) for x in self._like
            )
            return [x.zero_() for x in rooms]

        examples = [
            tokens,
            tokens + 1,
            mask,
            tokens[0, :2].clone(),
            *zeros(room),
        ]
        if self._has_encoder:
            examples += [*zeros(length + 2), *self._encoded(batch, length + 2)]
        return examples

    def _typical_examples(self, batch: int) -> Tensors:
        length = min(2 * _TYPICAL_TOKENS, self._max_length - 1)
        return self._examples(batch, length, self._room)
