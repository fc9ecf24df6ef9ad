"""Shared type names."""

from typing import Any

import numpy as np

type Array = np.ndarray[Any, np.dtype[Any]]

# A PyTensor variable. It stays opaque so that importing regzoo does not import PyMC.
type Tensor = Any

# Values of parameters by name: numbers, tensors, or for a stack of draws arrays with a row for each draw.
type Parameters = dict[str, Any]
# A NumPy array or a SciPy sparse array.
type Matrix = Any
