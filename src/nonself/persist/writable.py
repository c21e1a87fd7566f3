"""Objects that give their arrays to kernels, also after a pickle has carried them.

Dask and joblib unpickle arrays read-only, for which Numba would compile each kernel again.
"""

import operator
from typing import Any

import numpy as np


class KeepsWritable:
    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: _writable(value) for name, value in state.items()})


def _writable(value: Any) -> Any:
    """`value` itself, unless an array in it is read-only."""
    if isinstance(value, np.ndarray):
        return value if value.flags.writeable else np.array(value)
    if isinstance(value, tuple | list) and not (value and isinstance(value[0], str)):
        items = list(map(_writable, value))
        if any(map(operator.is_not, items, value, strict=True)):
            return getattr(value, "_make", type(value))(items)
    return value
