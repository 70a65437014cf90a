"""polyloom.transformers, on small seeded models, against eager."""

import copy

import pytest
import torch
import transformers
from torch.testing import assert_close

import polyloom
from polyloom import _export
from tests.cuda.emulator import testing as emulator

LENGTH = 40
SIZES = {
    "vocab_size": 150,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "pad_token_id": 0,
    "bos_token_id": None,
    "eos_token_id": None,
    "initializer_range": 0.2,
}
GROUPED = {"num_key_value_heads": 2}
ARCHITECTURES = {
    "llama": GROUPED,
    "qwen3": GROUPED | {"head_dim": 32},
    "gemma3_text": GROUPED
    | {
        "head_dim": 16,
        "sliding_window": 6,
        "layer_types": ["sliding_attention", "full_attention"],
    },
    "phi3": GROUPED
    | {
        "original_max_position_embeddings": 32,
        "rope_parameters": {
            "rope_type": "longrope",
            "rope_theta": 1e4,
            "short_factor": [1.0] * 8,
            "long_factor": [2.0] * 8,
        },
    },
    "gpt2": {"tie_word_embeddings": False},
    "mixtral": GROUPED | {"num_local_experts": 4, "num_experts_per_tok": 2},
}
GREEDY = {
    "do_sample": False,
    "return_dict_in_generate": True,
    "output_logits": True,
}


def seeded(kind, **settings):
    torch.manual_seed(0)
    sizes = SIZES | ARCHITECTURES.get(kind, {}) | settings
    config = transformers.AutoConfig.for_model(kind, **sizes)
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def prompts(*lengths):
    """Padded on the left."""
    generator = torch.Generator().manual_seed(sum(lengths))
    mask = torch.arange(max(lengths), 0, -1) <= torch.tensor(lengths)[:, None]
    tokens = torch.randint(1, 150, mask.shape, generator=generator)
    return {"input_ids": tokens * mask, "attention_mask": mask.long()}


def assert_same_reply(fast, model, inputs, tokens=10, **settings):
    ours, theirs = (
        x.generate(**inputs, max_new_tokens=tokens, **GREEDY, **settings)
        for x in (fast, model)
    )
    assert_close(ours.sequences, theirs.sequences)
    assert_close(ours.logits, theirs.logits, rtol=1e-4, atol=1e-4)


@pytest.fixture(scope="module")
def model():
    return seeded("llama")


@pytest.fixture(scope="module")
def fast(model):
    return polyloom.transformers.compile(model, max_length=LENGTH)


@pytest.mark.parametrize("kind", [x for x in ARCHITECTURES if x != "llama"])
def test_architectures(kind):
    model = seeded(kind)
    fast = polyloom.transformers.compile(model, max_length=LENGTH)
    assert_same_reply(fast, model, prompts(9))
    assert_same_reply(fast, model, prompts(3, 21, 8))


@pytest.mark.parametrize("lengths", [[1], [2], [30], [1, 1], [5, 17, 30]])
def test_prompts(fast, model, lengths):
    assert_same_reply(fast, model, prompts(*lengths))


def test_sampling_and_beams_are_those_of_transformers(fast, model):
    for settings in ({"do_sample": True, "top_k": 20}, {"num_beams": 3}):
        replies = []
        for generator in (fast, model):
            torch.manual_seed(1)
            inputs = prompts(4, 7) | settings
            replies.append(generator.generate(**inputs, max_new_tokens=12))
        assert_close(*replies)


def test_guessed_tokens_are_taken_back(fast, model):
    inputs = {"input_ids": torch.tensor([[5, 6, 7, 8, 5, 6, 9, 5, 6]])}
    assert_same_reply(fast, model, inputs, prompt_lookup_num_tokens=3)


@torch.no_grad()
def test_a_cache_passes_between_eager_and_the_library(fast, model):
    tokens = prompts(16)["input_ids"]
    expected = model(tokens).logits
    cache = transformers.DynamicCache(config=model.config)
    for i, caller in enumerate([model, fast, model, fast]):
        cache, part = copy.deepcopy(cache), slice(4 * i, 4 * i + 4)
        logits = caller(tokens[:, part], past_key_values=cache).logits
        assert_close(logits, expected[:, part], rtol=1e-4, atol=1e-4)


def test_too_many_tokens_leave_the_cache_usable(fast, model):
    tokens = prompts(LENGTH + 1)["input_ids"]
    refusal = pytest.raises(polyloom.Error, match=r"41 tokens.*max_length=40")
    with refusal:
        fast.generate(tokens[:, :35], max_new_tokens=10)
    cache = fast(tokens[:, :30]).past_key_values
    with refusal:
        fast(tokens[:, 30:], past_key_values=cache)
    logits = fast(tokens[:, 30:LENGTH], past_key_values=cache).logits
    expected = model(tokens[:, :LENGTH]).logits[:, 30:]
    assert_close(logits, expected, rtol=1e-4, atol=1e-4)


def test_a_long_prompt_goes_in_pieces(fast, model, monkeypatch):
    monkeypatch.setattr("polyloom._decoder._PIECE", 8)
    inputs = prompts(19, 27)
    assert_same_reply(fast, model, inputs)
    inputs["logits_to_keep"] = torch.tensor([26, 9, 9, -2])
    ours, theirs = (x(**inputs).logits for x in (fast, model))
    assert_close(ours, theirs, rtol=1e-4, atol=1e-4)


def test_another_branch_is_an_error():
    model = seeded("phi3", num_hidden_layers=1)
    fast = polyloom.transformers.compile(model, LENGTH, optimize=False)
    with pytest.raises(polyloom.Error, match="takes another branch"):
        fast(**prompts(33))


def test_a_model_that_counts_its_own_positions():
    model = seeded("opt", ffn_dim=96, word_embed_proj_dim=64, init_std=0.2)
    fast = polyloom.transformers.compile(model, max_length=LENGTH)
    ours, theirs = (x(**prompts(3, 9)).logits[:, -3:] for x in (fast, model))
    assert_close(ours, theirs, rtol=1e-4, atol=1e-4)


def test_the_model_may_change_afterwards():
    model = seeded("llama", num_hidden_layers=1)
    fast = polyloom.transformers.compile(model, LENGTH, optimize=False)
    tokens = prompts(5)["input_ids"]
    expected = model(tokens).logits
    model.to("meta")
    assert_close(fast(tokens).logits, expected, rtol=1e-4, atol=1e-4)


def test_refusals(fast, model):
    inputs = prompts(5) | {"max_new_tokens": 2}
    with pytest.raises(polyloom.UnsupportedError, match="output_attentions"):
        fast(inputs["input_ids"], output_attentions=True)
    with pytest.raises(polyloom.UnsupportedError, match="only a DynamicCache"):
        fast.generate(**inputs, cache_implementation="static")
    with pytest.raises(polyloom.UnsupportedError, match="only a DynamicCache"):
        fast(
            inputs["input_ids"],
            attention_mask=torch.ones(1, 1, 5, 9),
            past_key_values=transformers.StaticCache(model.config, 9),
        )
    with pytest.raises(polyloom.UnsupportedError, match="several sequences"):
        packed = torch.tensor([[0, 1, 2, 0, 1]])
        fast(inputs["input_ids"], position_ids=packed, use_cache=False)
    for tokens in (torch.ones(5).long(), torch.ones(1, 5)):
        with pytest.raises(ValueError, match="not rows of integers"):
            fast(tokens)
    with pytest.raises(polyloom.UnsupportedError, match="keeps no keys"):
        polyloom.transformers.compile(seeded("openai-gpt"))
    with pytest.raises(polyloom.Error, match="out of range"):
        fast(torch.tensor([[150]]))
    with pytest.raises(ValueError, match="training mode"):
        polyloom.transformers.compile(seeded("llama").train())
    with pytest.raises(TypeError, match="does not generate"):
        polyloom.transformers.compile(model.model)
    with pytest.raises(polyloom.UnsupportedError, match="more than keys"):
        polyloom.transformers.compile(seeded("mamba"))


def double_the_logits(module, inputs, output):
    output.logits = 2 * output.logits


def test_the_cache_is_asked_before_tracing(monkeypatch, tmp_path):
    monkeypatch.setenv("POLYLOOM_CACHE", str(tmp_path))
    monkeypatch.setenv("POLYLOOM_CACHE_MEGABYTES", "100")
    traces, trace = [], _export.trace
    monkeypatch.setattr(
        _export, "trace", lambda *x: traces.append(x) or trace(*x)
    )

    def is_traced(model, max_length=LENGTH):
        traces.clear()
        fast = polyloom.transformers.compile(model, max_length, optimize=False)
        assert_same_reply(fast, model, prompts(5), tokens=2)
        return bool(traces)

    model = seeded("llama", num_hidden_layers=1)
    assert is_traced(model)
    assert not is_traced(copy.deepcopy(model))
    assert is_traced(model, LENGTH + 1)
    model.lm_head.weight.data[7, 7] += 1
    assert is_traced(model)
    model.model.norm.register_forward_hook(lambda _, x, y: y * 2)
    assert is_traced(model)
    model.register_forward_hook(double_the_logits)
    assert is_traced(model)

    # No small call shows what becomes of more tokens.
    most = LENGTH
    model.model.norm.register_forward_hook(
        lambda _, x, y: y * 2 if y.shape[1] > most else y
    )
    assert is_traced(model)
    assert not is_traced(model)
    most = 30
    with pytest.raises(polyloom.UnsupportedError, match="other branches"):
        is_traced(model)


def test_a_saved_library_has_the_cache_as_its_state(fast, model, tmp_path):
    fast.save(tmp_path / "chat.so")
    saved = polyloom.load(tmp_path / "chat.so")
    assert [*saved.state][:2] == ["cache.0.keys", "cache.0.values"]
    tokens = prompts(12)["input_ids"]
    expected = model(tokens).logits
    for begin, end in (0, 10), (10, 11), (11, 12):
        logits = saved(tokens[:, begin:end], torch.ones(1, end, dtype=bool))
        assert_close(logits, expected[:, end - 1], rtol=1e-4, atol=1e-4)
    weights = sum(x.nbytes for x in model.parameters())
    size = (tmp_path / "chat.weights.safetensors").stat().st_size
    assert size < 1.05 * weights


def test_narrow_weights():
    model = seeded("llama").bfloat16()
    fast = polyloom.transformers.compile(model, LENGTH, weights="int8")
    tokens = prompts(12)["input_ids"]
    cache = fast(tokens[:, :11]).past_key_values
    ours = fast(tokens[:, 11:], past_key_values=cache).logits.float()
    theirs = model.float()(tokens).logits[:, 11:]
    assert 0 < (ours - theirs).norm() < 0.1 * theirs.norm()


def test_on_a_gpu():
    emulator.load()
    model = seeded("llama", num_hidden_layers=1)
    fast = polyloom.transformers.compile(model, LENGTH, target="cuda")
    assert_same_reply(fast, model, prompts(3, 18), tokens=3)


def test_text_to_text():
    torch.manual_seed(0)
    config = transformers.T5Config(
        vocab_size=150, d_model=32, d_kv=8, d_ff=48, num_layers=1, num_heads=4
    )
    config.decoder_start_token_id = 0
    model = transformers.T5ForConditionalGeneration(config).eval()
    fast = polyloom.transformers.compile(model, LENGTH)
    assert_same_reply(fast, model, prompts(1))
    assert_same_reply(fast, model, prompts(4, 13), num_beams=2)


def test_speech_to_text():
    torch.manual_seed(0)
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 48}
    config = transformers.WhisperConfig(
        vocab_size=150,
        d_model=32,
        num_mel_bins=8,
        max_source_positions=30,
        max_target_positions=LENGTH,
        init_std=0.2,
        begin_suppress_tokens=None,
        **{f"{x}_token_id": 1 for x in ("pad", "bos", "eos", "decoder_start")},
        **{f"{x}coder_{y}": sizes[y] for x in ("en", "de") for y in sizes},
    )
    model = transformers.WhisperForConditionalGeneration(config).eval()
    fast = polyloom.transformers.compile(model)
    for batch in (1, 3):
        inputs = {"input_features": torch.randn(batch, 8, 60)}
        assert_same_reply(fast, model, inputs)
