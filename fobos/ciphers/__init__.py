"""Reference models, which work on whole batches. A module here lists its own in MODELS."""

import importlib
import importlib.metadata
import pkgutil

from fobos.ciphers.model import BlockCipher, Bytes, Cipher
from fobos.errors import InputError

__all__ = ["BLOCK_CIPHERS", "CIPHERS", "BlockCipher", "Bytes", "Cipher", "find_cipher"]

_MODULES = [importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)]
_MODELS = sorted(item for module in _MODULES for item in getattr(module, "MODELS", {}).items())
CIPHERS = {name: model for name, model in _MODELS if isinstance(model, Cipher)}
BLOCK_CIPHERS = {name: model for name, model in _MODELS if isinstance(model, BlockCipher)}


def find_cipher(name: str) -> Cipher | BlockCipher:
    """A built-in model, or one that an installed package offers as an entry point."""
    built_in: dict[str, Cipher | BlockCipher] = {**CIPHERS, **BLOCK_CIPHERS}
    if name in built_in:
        return built_in[name]
    offered = importlib.metadata.entry_points(group="fobos.ciphers")
    if name not in offered.names:
        raise InputError(
            f"cipher: no model of {name!r}; there is {', '.join([*built_in, *offered.names])}. "
            "Leave `cipher` out to work from the core's `vectors`"
        )
    if not isinstance(model := offered[name].load(), Cipher | BlockCipher):
        raise InputError(f"cipher: the entry point {name} is not a fobos.ciphers.Cipher")
    return model
