"""Published models, with their weights from the Hugging Face hub."""

from collections.abc import Callable
from typing import Any

import timm
import torch
import transformers

from examples.models.cases import Case, Decoder, case, text


def load(kind: str, name: str, **options: Any) -> Any:
    """Returns the float32 model `name`, as the class `kind` of transformers."""
    loader = getattr(transformers, kind)
    return loader.from_pretrained(name, dtype=torch.float32, **options)


def _language_model(kind: str, name: str) -> Case:
    model = load(kind, name, use_cache=False)
    return case(model, **text(1, 128, model.config.vocab_size))


def decoder() -> Decoder:
    """Returns a Llama with grouped-query attention."""
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    prompt = tokenizer.encode("A compiler is a program that")
    return load("LlamaForCausalLM", name), torch.tensor(prompt)


MODELS: dict[str, Callable[[], Case]] = {
    "resnet50": lambda: case(
        timm.create_model("resnet50.a1_in1k", pretrained=True),
        torch.randn(1, 3, 224, 224),
    ),
    "vit_b16": lambda: case(
        load("ViTForImageClassification", "google/vit-base-patch16-224"),
        pixel_values=torch.randn(1, 3, 224, 224),
    ),
    "minilm": lambda: _language_model(
        "BertModel", "sentence-transformers/all-MiniLM-L6-v2"
    ),
    "bert_base": lambda: _language_model(
        "BertModel", "google-bert/bert-base-uncased"
    ),
    "distilgpt2": lambda: _language_model(
        "GPT2LMHeadModel", "distilbert/distilgpt2"
    ),
    "whisper_encoder": lambda: case(
        load("WhisperModel", "openai/whisper-tiny").encoder,
        input_features=torch.randn(1, 80, 3000),
    ),
}
