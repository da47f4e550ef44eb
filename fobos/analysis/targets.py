"""Which intermediate value is attacked (a target), and how it is thought to leak (a model)."""

import functools
import inspect
import re
import runpy
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fobos.ciphers import aes
from fobos.ciphers.model import Bytes
from fobos.errors import InputError

Data = Mapping[str, NDArray[Any]]
"""Some rows of a run's columns, by their last names: `plaintext`, `ciphertext`, `key`, ..."""
Model = Callable[[NDArray[Any]], ArrayLike]
_BLOCK = 16  # bytes


def _same(key: Bytes) -> Bytes:
    return key


@dataclass(frozen=True)
class Target:
    """An intermediate value of your own, for `fobos.cpa`, `fobos.snr` and `fobos.specific_ttest`.

    These also take a plain function. A `Target` says more about that function, which can make the
    attack much faster. The value has one or more words, usually bytes, and each word depends on one
    guess.

    Args:
        function: `function(data, guess)` returns the value, either one for each trace or as traces
            x words. `data` maps names such as `"plaintext"` and `"ciphertext"` to arrays of traces
            x bytes. `guess` is a uint8 array that broadcasts against those. A value that needs no
            key takes only `data`, and cannot serve a CPA.
        name: What results and error messages call the target.
        guesses: The number of guesses for each word, from 2 to 256.
        depends_on: The name of a column, if word i depends only on byte i of that column and on the
            guess. This makes a CPA much faster.
        to_guesses: Maps keys, as traces x bytes, to the right guess of each word. By default, that
            is byte i of the key for word i.
        to_key: Maps the right guesses back to keys.
        encrypt: `encrypt(keys, blocks)` returns ciphertexts. It serves to confirm a key on a stored
            block.
        key_bytes: The size of the key that `encrypt` takes. By default, any size is allowed.
        block_bytes: The size of the block that `encrypt` takes. By default, any size is allowed.
        xored_with: If the value is XORed with known bytes, as in a Hamming distance,
            `xored_with(data)` returns these as traces x words. `depends_on` then need only hold for
            the value without them.

    Examples:
        >>> import fobos
        >>> from fobos.analysis import Target
        >>> from fobos.ciphers.aes import SBOX
        >>> import numpy as np
        >>> rng = np.random.default_rng(1)
        >>> plaintexts = rng.integers(0, 256, (500, 1), np.uint8)
        >>> leakage = np.bitwise_count(SBOX[plaintexts ^ 0x2B])
        >>> np.savez("set.npz", traces=leakage + rng.normal(size=(500, 9)), plaintext=plaintexts)
        >>> run = fobos.import_traces("set.npz", output="run.h5")
        >>> def sbox(data, guess):
        ...     return SBOX[data["plaintext"] ^ guess]
        >>> fobos.cpa(run, Target(sbox, depends_on="plaintext")).key
        '2b'
    """

    function: Callable[..., ArrayLike]
    name: str = "own target"
    guesses: int = 256
    depends_on: str | None = None
    to_guesses: Callable[[Bytes], Bytes] = _same
    to_key: Callable[[Bytes], Bytes] = _same
    encrypt: Callable[[Bytes, Bytes], Bytes] | None = None
    key_bytes: int | None = None
    block_bytes: int | None = None
    xored_with: Callable[[Data], Bytes] | None = None

    def __post_init__(self) -> None:
        if not 2 <= self.guesses <= 256:
            raise InputError(f"a target must have 2 to 256 guesses, not {self.guesses}")

    @functools.cached_property
    def keyed(self) -> bool:
        parameters = inspect.signature(self.function).parameters.values()
        return sum(one.default is one.empty for one in parameters) > 1

    def values(self, data: Data, traces: int, guess: Bytes | None) -> NDArray[Any]:
        """Traces x words."""
        arguments = (data,) if guess is None else (data, guess)
        values = _call(f"the target {self.name}", self.function, *arguments)
        if values.ndim not in (1, 2) or len(values) != traces or 0 in values.shape[1:]:
            raise InputError(
                f"the target {self.name} gave shape {values.shape} for {traces} traces; "
                "it must give a value for each trace, or traces x words"
            )
        return values[:, None] if values.ndim == 1 else values

    def known_bytes(self, data: Data, traces: int) -> NDArray[Any]:
        """What `xored_with` gives: traces x words."""
        assert self.xored_with
        return Target(self.xored_with, self.name).values(data, traces, None)


def hamming_weight(values: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.bitwise_count(_unsigned(values)))


def identity(values: NDArray[Any]) -> NDArray[Any]:
    return values


def bit(position: int) -> Model:
    """0 is the least significant."""

    def model(values: NDArray[Any]) -> NDArray[Any]:
        if not 0 <= position < 8 * values.itemsize:
            raise InputError(f"values of {8 * values.itemsize} bits have no bit {position}")
        return np.asarray(_unsigned(values) >> position & 1)

    model.__name__ = f"bit-{position}"
    return model


def _unsigned(values: NDArray[Any]) -> NDArray[Any]:
    if values.dtype.kind not in "biu":
        raise InputError(f"values of {values.dtype} have no bits; use the model identity")
    return values.astype(f"u{values.itemsize}", copy=False)


def leakage(model: Model, values: NDArray[Any]) -> NDArray[Any]:
    modelled = _call(f"the model {name_of(model)}", model, values)
    if modelled.shape != values.shape:
        raise InputError(f"the model {name_of(model)} must give one number for each value")
    return modelled


def _first_sbox(data: Data, guess: Bytes) -> Bytes:
    plaintext = data["plaintext"][:, :_BLOCK]
    return aes.SBOX.take(plaintext ^ guess[:, : plaintext.shape[1]])


def _last_distance(data: Data, guess: Bytes) -> Bytes:
    """What flips in the state register as the ciphertext replaces the last round's input."""
    after = _last_state(data)
    return np.asarray(aes.INVERSE_SBOX.take(data["ciphertext"][:, :_BLOCK] ^ guess) ^ after)


def _last_state(data: Data) -> Bytes:
    """For each byte of the ciphertext, what ends up in the register that it came from."""
    if data["ciphertext"].shape[1] < _BLOCK:
        raise InputError(f"aes-last-round needs {_BLOCK} bytes of each ciphertext")
    return np.asarray(data["ciphertext"][:, aes.SHIFT_ROWS])


def _last_round_key(key: Bytes) -> Bytes:
    if key.shape[1] != _BLOCK:
        raise InputError(f"aes-last-round needs a key of {_BLOCK} bytes, not {key.shape[1]}")
    return np.asarray(aes.round_keys(key)[-1])


_aes = functools.partial(Target, encrypt=aes.encrypt, key_bytes=_BLOCK, block_bytes=_BLOCK)
TARGETS = {
    target.name: target
    for target in (
        _aes(_first_sbox, "aes-sbox", depends_on="plaintext"),
        _aes(
            _last_distance,
            "aes-last-round",
            depends_on="ciphertext",
            xored_with=_last_state,
            to_guesses=_last_round_key,
            to_key=aes.key_from_last_round,
        ),
    )
}
MODELS: dict[str, Model] = {"hamming-weight": hamming_weight, "identity": identity}

TargetLike = str | Target | Callable[..., ArrayLike]
ModelLike = str | Model


def as_target(target: TargetLike) -> Target:
    if isinstance(target, str):
        target = TARGETS.get(target) or _from_file(target, "target", ", ".join(TARGETS))
    return target if isinstance(target, Target) else Target(target, name_of(target))


def as_model(model: ModelLike) -> Model:
    if not isinstance(model, str):
        return model
    if position := re.fullmatch(r"bit-([0-9]{1,2})", model):
        return bit(int(position[1]))
    return MODELS.get(model) or _from_file(model, "model", f"{', '.join(MODELS)}, bit-N")


def name_of(function: Callable[..., Any]) -> str:
    built_in = (name for name, model in MODELS.items() if model is function)
    return next(built_in, getattr(function, "__name__", type(function).__name__))


def _from_file(text: str, what: str, built_in: str) -> Any:
    """FILE.py:NAME runs the file, as python would. Nothing in a run file can ask for that."""
    file, _, name = text.rpartition(":")
    if not file.endswith(".py"):
        raise InputError(f"there is no {what} {text!r}; choose {built_in} or FILE.py:FUNCTION")
    if not Path(file).is_file():
        raise InputError(f"{file} does not exist")
    try:
        found = runpy.run_path(file).get(name)
    except (Exception, SystemExit) as error:
        raise InputError(f"{file} failed: {error!r}") from error
    if not (callable(found) or (what == "target" and isinstance(found, Target))):
        raise InputError(f"{file} has no function {name!r}")
    return found


def _call(who: str, function: Callable[..., ArrayLike], *arguments: Any) -> NDArray[Any]:
    try:
        values = np.asarray(function(*arguments))
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{who} failed: {error!r}") from error
    if values.dtype.kind not in "biuf" or not np.isfinite(values).all():
        raise InputError(f"{who} must give finite numbers")
    return values.view(np.uint8) if values.dtype == bool else values
