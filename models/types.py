"""Shared type names."""

from typing import Any

import numpy as np

type Array = np.ndarray[Any, np.dtype[Any]]

# A PyTensor variable. It stays opaque so that importing regzoo does not import PyMC.
type Tensor = Any

# Parameters of a likelihood by name: numbers, arrays that broadcast against eta, or tensors.
type Parameters = dict[str, Any]
