"""Small versions of published architectures, with random weights."""

import functools
from collections.abc import Callable
from typing import Any

import timm
import torch
import transformers
from torch import nn
from torchvision import models
from torchvision.models import segmentation

from examples.models.cases import Case, Decoder, case, text

_VOCABULARY = 100
_ENCODER = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_attention_heads": 4,
    "num_hidden_layers": 2,
}
_TEXT = _ENCODER | {"vocab_size": _VOCABULARY, "use_cache": False}
_DECODER = _TEXT | {"num_key_value_heads": 2, "head_dim": 8, "pad_token_id": 0}
_IMAGE = _ENCODER | {"image_size": 32, "patch_size": 8}
_TRANSLATOR = {
    f"{side}_{key}": value
    for side in ("encoder", "decoder")
    for key, value in (("layers", 1), ("attention_heads", 4), ("ffn_dim", 48))
} | {"d_model": 32, "vocab_size": _VOCABULARY, "use_cache": False}


def _randomize(model: nn.Module) -> None:
    """Default weights hide faults: biases are 0, and attention is uniform."""
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.dim() > 1:
                parameter.normal_(std=parameter[0].numel() ** -0.5)
            else:
                parameter.add_(torch.randn_like(parameter), alpha=0.1)


def build(kind: str, **options: Any) -> Any:
    """Returns the class `kind` of transformers, with this configuration."""
    model_class = getattr(transformers, kind)
    model = model_class(model_class.config_class(**options))
    _randomize(model)
    return model.eval()


def decoder() -> Decoder:
    """Returns a Llama with grouped-query attention."""
    prompt = torch.randint(_VOCABULARY, (5,))
    return build("LlamaForCausalLM", **_DECODER), prompt


def _tokens() -> dict[str, torch.Tensor]:
    return text(2, 12, _VOCABULARY)


def _on_text(kind: str, **options: Any) -> Case:
    return case(build(kind, **options), **_tokens())


def _on_two_texts(kind: str, **options: Any) -> Case:
    answer = torch.randint(_VOCABULARY, (2, 5))
    return case(build(kind, **options), **_tokens(), decoder_input_ids=answer)


def _on_pixels(kind: str, size: int = 32, **options: Any) -> Case:
    pixels = torch.randn(2, 3, size, size)
    return case(build(kind, **options), pixel_values=pixels)


def _vision(make: Callable[[], nn.Module], size: int = 64) -> Case:
    model = make()
    _randomize(model)
    # Real statistics keep the activations from vanishing or exploding.
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = None
    with torch.no_grad():
        model.train()(torch.randn(8, 3, size, size))
    return case(model, torch.randn(1, 3, size, size))


def _deeplab() -> nn.Module:
    backbone = models._utils.IntermediateLayerGetter(
        models.ResNet(models.resnet.BasicBlock, [1, 1, 1, 1]), {"layer2": "out"}
    )
    head = segmentation.deeplabv3.DeepLabHead(128, 5, (2, 4))
    model: nn.Module = segmentation.DeepLabV3(backbone, head)
    return model


def _timm(name: str, size: int = 64, **options: Any) -> Case:
    return _vision(lambda: timm.create_model(name, **options), size)


_p = functools.partial

MODELS: dict[str, Callable[[], Case]] = {
    "bert": _p(_on_text, "BertModel", **_TEXT),
    "gpt2": _p(_on_text, "GPT2LMHeadModel", **_TEXT),
    "llama": _p(_on_text, "LlamaForCausalLM", **_DECODER),
    "vit": _p(_on_pixels, "ViTForImageClassification", **_IMAGE),
    "whisper_encoder": lambda: case(
        build(
            "WhisperModel",
            **_TRANSLATOR,
            max_source_positions=20,
            pad_token_id=0,
        ).encoder,
        input_features=torch.randn(1, 80, 40),
    ),
    "albert": _p(_on_text, "AlbertModel", **_TEXT),
    "deberta": _p(
        _on_text,
        "DebertaV2Model",
        **_TEXT,
        relative_attention=True,
        position_buckets=8,
        pos_att_type=["p2c", "c2p"],
    ),
    "distilbert": _p(_on_text, "DistilBertModel", **_TEXT, hidden_dim=48),
    "modernbert": _p(_on_text, "ModernBertModel", **_TEXT, pad_token_id=0),
    "mpnet": _p(_on_text, "MPNetModel", **_TEXT),
    "roberta": _p(_on_text, "RobertaForSequenceClassification", **_TEXT),
    "bloom": _p(_on_text, "BloomForCausalLM", **_TEXT),
    "gemma2": _p(_on_text, "Gemma2ForCausalLM", **_DECODER, sliding_window=4),
    "gpt_neox": _p(_on_text, "GPTNeoXForCausalLM", **_TEXT),
    "opt": _p(_on_text, "OPTForCausalLM", **_TEXT, ffn_dim=48),
    "phi3": _p(_on_text, "Phi3ForCausalLM", **_DECODER),
    "qwen3": _p(_on_text, "Qwen3ForCausalLM", **_DECODER),
    "bart": _p(_on_two_texts, "BartForConditionalGeneration", **_TRANSLATOR),
    "t5": _p(
        _on_two_texts,
        "T5ForConditionalGeneration",
        vocab_size=_VOCABULARY,
        d_model=32,
        d_kv=8,
        d_ff=48,
        num_layers=1,
        num_heads=4,
        use_cache=False,
    ),
    "clip": lambda: case(
        build("CLIPModel", text_config=_TEXT, vision_config=_IMAGE),
        **_tokens(),
        pixel_values=torch.randn(2, 3, 32, 32),
    ),
    "beit": _p(
        _on_pixels, "BeitModel", **_IMAGE, use_relative_position_bias=True
    ),
    "dinov2": _p(_on_pixels, "Dinov2Model", 48, **_IMAGE),
    "segformer": _p(
        _on_pixels,
        "SegformerForSemanticSegmentation",
        64,
        depths=[1, 1, 1, 1],
        hidden_sizes=[8, 16, 20, 32],
        decoder_hidden_size=16,
    ),
    "wav2vec2": lambda: case(
        build(
            "Wav2Vec2ForCTC",
            **_TEXT,
            conv_dim=(16, 16),
            conv_stride=(5, 2),
            conv_kernel=(10, 3),
            num_conv_pos_embeddings=8,
        ),
        input_values=torch.randn(1, 400),
    ),
    "deeplab": _p(_vision, _deeplab),
    "googlenet": _p(
        _vision, _p(models.googlenet, aux_logits=False, init_weights=False)
    ),
    "shufflenet": _p(
        _vision, _p(models.ShuffleNetV2, [2, 1, 1], [8, 16, 32, 64, 64])
    ),
    "swin": _p(
        _vision,
        _p(models.SwinTransformer, [4, 4], 16, [2, 2], [2, 4], [3, 3]),
        32,
    ),
    "torchvision_vit": _p(
        _vision, _p(models.VisionTransformer, 32, 8, 2, 4, 32, 48), 32
    ),
    "regnet": _p(_timm, "regnety_002"),
    "nfnet": _p(_timm, "test_nfnet"),
}
