"""A pretrained encoder, cut in two. The lower layers never change, so they are run only once."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer, BertConfig, BertModel

NAME = "sentence-transformers/all-MiniLM-L6-v2"
N_TUNED_LAYERS = 2
MAX_TOKENS = 32
BATCH = 128


class TopLayers(NamedTuple):
    """The layers to tune, as plain values, which hash alike in every process."""

    config: dict[str, Any]
    weights: dict[str, np.ndarray]


class Encoded(NamedTuple):
    """What the frozen encoder makes of some texts."""

    #: Texts × tokens × width: the input of the tuned layers. Padding is NaN.
    states: np.ndarray
    #: Texts × width: the whole encoder's output, averaged over tokens and of length one.
    embeddings: np.ndarray


def pretrained(name: str = NAME) -> tuple[Any, Any]:
    """Return a model and its tokenizer."""
    try:
        return AutoModel.from_pretrained(name), AutoTokenizer.from_pretrained(name)
    except (OSError, ValueError) as error:
        raise FileNotFoundError(
            f"The model {name} could not be loaded. With a network, run: hf download {name}"
        ) from error


def tiny() -> Any:
    """Return a small encoder with random weights, for the tests."""
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=20,
        hidden_size=8,
        num_hidden_layers=N_TUNED_LAYERS + 1,
        num_attention_heads=2,
        intermediate_size=8,
        initializer_range=0.5,
    )
    return BertModel(config)


def tokenized(tokenizer: Any, texts: list[str]) -> Mapping[str, torch.Tensor]:
    """Cut texts to `MAX_TOKENS`, and pad them."""
    return tokenizer(
        texts, padding=True, truncation=True, max_length=MAX_TOKENS, return_tensors="pt"
    )


def top_layers(model: Any) -> TopLayers:
    """Copy the layers that are to be tuned."""
    tuned = torch.nn.ModuleList(model.encoder.layer[-N_TUNED_LAYERS:])
    weights = {name: value.numpy().copy() for name, value in tuned.state_dict().items()}
    sizes = ("hidden_size", "num_attention_heads", "intermediate_size")
    kept = (*sizes, "hidden_act", "layer_norm_eps")
    return TopLayers({name: getattr(model.config, name) for name in kept}, weights)


@torch.no_grad()
def encode(model: Any, tokens: Mapping[str, torch.Tensor]) -> Encoded:
    """Run the frozen encoder, without dropout."""
    model.eval()
    mask = tokens["attention_mask"]
    states = torch.full((*mask.shape, model.config.hidden_size), torch.nan)
    embeddings = torch.empty(len(mask), model.config.hidden_size)
    for rows in mask.sum(dim=1).argsort().split(BATCH):  # texts of one length need no padding
        length = int(mask[rows].sum(dim=1).max())
        batch = {name: values[rows, :length] for name, values in tokens.items()}
        layers = model(**batch, output_hidden_states=True).hidden_states
        is_token = batch["attention_mask"][..., None].bool()
        states[rows, :length] = layers[-1 - N_TUNED_LAYERS].masked_fill(~is_token, torch.nan)
        embeddings[rows] = torch.nn.functional.normalize((layers[-1] * is_token).sum(dim=1))
    return Encoded(states.numpy(), embeddings.numpy())
