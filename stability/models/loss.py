"""The dropout-consistency loss, for any torch module."""

from collections.abc import Mapping
from typing import Any

import torch
from torch.nn.functional import cross_entropy

from stability.checks.arguments import check_passes

#: torch's label for a position, such as padding, that has no class.
IGNORED = -100


def dct_loss(
    model: torch.nn.Module,
    x: torch.Tensor | Mapping[str, Any],
    y: torch.Tensor,
    *,
    n_passes: int = 5,
    lam: float = 1.5,
) -> torch.Tensor:
    """Compute the dropout-consistency training (DCT) loss of one batch.

    The batch goes through the model ``n_passes`` times. The loss is the mean cross-entropy, plus
    ``lam`` times the squared difference between two passes' probabilities, averaged over pairs
    of passes, rows and classes.

    Read more in :doc:`the chapter on what this loss does </delta_method>`.

    Parameters
    ----------
    model : torch.nn.Module
        Returns logits, with classes on axis 1. One logit for each row is that of class 1 in two.
        A Hugging Face model's output is read by its ``logits``, and for tokens their classes are
        last. In eval mode its passes are identical, and the penalty is zero; ``from_pretrained``
        leaves a model in that mode, so call ``train()``.
    x : torch.Tensor or mapping
        A batch of inputs, on the model's device. A mapping, such as a tokenizer gives, is passed
        as keywords.
    y : torch.Tensor
        Their class indices. A position labelled −100 changes neither the loss nor its gradient.
    n_passes : int, default=5
        Forward passes, each with its own dropout masks.
    lam : float, default=1.5
        The penalty's weight, λ. Above zero it needs at least two passes.

    Returns
    -------
    torch.Tensor
        A scalar to call ``backward`` on.

    See Also
    --------
    DropoutMLPClassifier : A small network that trains with it.

    Examples
    --------
    >>> import torch
    >>> from stability import dct_loss
    >>> model = torch.nn.Sequential(torch.nn.Dropout(0.3), torch.nn.Linear(4, 3))
    >>> loss = dct_loss(model, torch.randn(8, 4), torch.randint(3, (8,)), lam=5.0)
    >>> loss.backward()
    >>> model[1].weight.grad.shape
    torch.Size([3, 4])
    """
    check_passes(n_passes, lam, "lam")
    passes = [_one_logit_per_class(_logits(model, x)) for _ in range(n_passes)]
    if y.ndim == passes[0].ndim and y.shape[1] == 1:  # a column of labels
        y = y[:, 0]
    loss = _mean_cross_entropy(passes, y)
    if lam == 0:
        return loss
    counted = y != IGNORED
    # The mean squared difference over pairs is twice the unbiased variance, which costs O(n).
    spread = torch.stack(passes).softmax(dim=2).var(dim=0)
    if counted.ndim < spread.ndim:  # y has labels, and not a probability for each class
        spread = torch.where(counted, spread.mean(dim=1), 0)
    return loss + lam * 2 * spread.sum() / counted.sum()


def _logits(model: torch.nn.Module, x: Any) -> torch.Tensor:
    """Make one pass, and return its logits with the classes on axis 1."""
    output = model(**x) if isinstance(x, Mapping) else model(x)
    if isinstance(output, torch.Tensor):
        return output
    if not hasattr(output, "logits"):
        raise TypeError(
            f"model must return logits, or an object that has them; got {type(output).__name__}. "
            "A Hugging Face model needs a classification head."
        )
    is_per_token = output.logits.ndim == 3
    return output.logits.transpose(1, 2) if is_per_token else output.logits


def _mean_cross_entropy(passes: list[torch.Tensor], y: torch.Tensor) -> torch.Tensor:
    """Average over the passes, and over the positions that are not ignored."""
    first = passes[0]
    target = y
    scale = torch.ones(())
    if y.is_floating_point() and y.ndim < first.ndim and first.shape[1] == 2:
        # A binary loss takes its labels as numbers, and has no way to ignore one. So such a
        # position gets a target of zeros, and the mean is scaled up for the rest.
        counted = y != IGNORED
        target = torch.stack([1 - y, y], dim=1).to(first.dtype) * counted[:, None]
        scale = counted.numel() / counted.sum()
    return scale * torch.stack([cross_entropy(logits, target) for logits in passes]).mean()


def _one_logit_per_class(logits: torch.Tensor) -> torch.Tensor:
    """Write a binary head's logit z as the pair (0, z), whose softmax is its sigmoid."""
    if logits.ndim == 1:
        logits = logits[:, None]
    if logits.shape[1] == 1:
        return torch.cat([torch.zeros_like(logits), logits], dim=1)
    return logits
