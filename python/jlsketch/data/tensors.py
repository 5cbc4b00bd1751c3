"""PyTorch tensors, as NumPy or SciPy arrays on the same memory."""

import sys
from typing import Any

import numpy as np

from .types import BFLOAT16


def from_tensor(tensor: Any, name: str) -> Any:
    torch = sys.modules["torch"]
    if tensor.requires_grad and torch.is_grad_enabled():
        raise TypeError(
            f"{name} is a tensor that requires grad, and no gradient flows through a NumPy result: "
            "call its detach() first, or use jlsketch.torch to keep the gradient"
        )
    if tensor.device.type != "cpu":
        raise TypeError(f"{name} is a tensor on the device {tensor.device}: call its cpu() first")
    tensor = tensor.detach().resolve_conj().resolve_neg()
    if tensor.layout != torch.strided:
        from scipy.sparse import coo_array

        entries = tensor.to_sparse_coo().coalesce()
        values = entries.values().to(torch.promote_types(tensor.dtype, torch.float32))
        return coo_array((values.numpy(), tuple(entries.indices().numpy())), tuple(tensor.shape))
    if tensor.dtype == torch.bfloat16:
        return np.asarray(tensor.view(torch.int16)).view(BFLOAT16)
    return np.asarray(tensor)
