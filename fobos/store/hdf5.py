"""What every reader of HDF5 checks before it trusts a dataset's shape."""

import math
from pathlib import Path
from typing import Any

from fobos.errors import InputError


def check_storage(path: Path, dataset: Any) -> None:
    """HDF5 gives zeros for what was never written, however much a header claims."""
    claim = f"{path}: {dataset.name.lstrip('/')} claims the shape {dataset.shape}"
    if dataset.chunks:
        sizes = zip(dataset.shape, dataset.chunks, strict=True)
        stored, needed = dataset.id.get_num_chunks(), math.prod(-(-n // step) for n, step in sizes)
    else:
        stored, needed = (
            dataset.id.get_storage_size(),
            dataset.size * dataset.id.get_type().get_size(),
        )
    if dataset.is_virtual or dataset.external or stored < needed:
        raise InputError(f"{claim}, but not all of it is stored")
    # A field of variable length takes more room in the file than its type says.
    if stored > needed and not dataset.dtype.hasobject:
        raise InputError(f"{claim}, but more is stored; the file is damaged")
