"""CPA on a stored run: the key, how far to trust it, and how soon it showed."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import special

from fobos.analysis.arrays import RESULT_VALUES, check_samples, passes
from fobos.analysis.cpa import CPA, MIN_TRACES, CPAResult, PartitionedCPA, check_traces
from fobos.analysis.distance_cpa import DistanceCPA
from fobos.analysis.runs.batches import (
    MOST_ROWS,
    Batch,
    Inputs,
    choose_words,
    count_words,
    key_fits,
    right_guesses,
)
from fobos.analysis.runs.reading import MOST_NAMED
from fobos.analysis.runs.review import in_stretches
from fobos.analysis.targets import Model, Target, leakage, name_of
from fobos.analysis.verdict import PASS_P, corrected_p
from fobos.ciphers.model import Bytes
from fobos.errors import InputError
from fobos.store.columns import has_commonest_value
from fobos.store.run import Run, Summary
from fobos.util.display import Displayable
from fobos.util.progress import progress

KeyOutcome = Literal["confirmed", "wrong", "unconfirmed", "not-significant"]

_MOST_SAMPLES = 244_000  # the sums of one key byte then fill a pass
_MOST_HYPOTHESES = 1 << 23  # in a batch
_RANK_POINTS = 24  # each at 1 / sqrt(2) of the traces of the next


@dataclass(frozen=True)
class ByteGuess:
    """The best guess for one byte of the key."""

    byte: int
    """The index of the byte."""
    guess: int
    """The guess with the highest |r|. For `aes-last-round`, it is a byte of the last round key."""
    r: float
    """The signed correlation at the peak of that guess."""
    sample: int
    """The sample of that peak, counted in the view that was attacked."""
    runner_up: float
    """The highest |r| of any other guess."""
    chance: float
    """The probability that noise gives so high a peak in any byte, guess and sample."""
    significant: bool
    """Whether `chance` is below 0.01 and the runner-up is at least one standard error behind."""
    right: int | None = None
    """The right guess, or None if the key is not known."""
    rank: int | None = None
    """The rank of the right guess, where 1 is the best, or None if the key is not known."""


@dataclass(frozen=True, repr=False)
class KeyRecovery(Displayable):
    """The result of `fobos.cpa`. Its figures are `correlation` and, with a known key, `ranks`."""

    renderer = "fobos.report.statistics:describe_cpa"

    key: str
    """The cipher's key in hex or, if only some bytes were attacked, the guesses for those.

    These are the best guesses even if they are not significant, so check `outcome`.
    """
    outcome: KeyOutcome
    """How far to trust `key`.

    - `"confirmed"`: It turns a stored plaintext into its ciphertext, or is the known key.
    - `"not-significant"`: It is not confirmed, and the guess for some byte is not significant.
    - `"wrong"`: Every guess is significant, but a stored block or the known key contradicts it.
    - `"unconfirmed"`: Every guess is significant, and there is nothing to check it against.
    """
    verified: bool | None
    """Whether `key` turns a stored plaintext into its ciphertext, or None if that cannot be tried.
    """
    whole: bool
    """Whether `key` has all bytes of the key."""
    guesses: list[ByteGuess]
    """The best guess for each byte that was attacked."""
    ranks: dict[int, NDArray[np.intp]]
    """For several numbers of traces, the rank of each byte's right guess.

    It is empty if the key is not known.
    """
    result: CPAResult
    """The correlations."""
    target: str
    """The name of the intermediate value."""
    model: str
    """The name of the leakage model."""
    left_out: int
    """The number of traces that were left out because they are in the fixed class."""
    run: Summary
    """A summary of the run."""

    @property
    def tied(self) -> list[int]:
        """The bytes whose right guess ties with another for the best. Their rank is above 1."""
        return [
            one.byte
            for one, peaks in zip(self.guesses, self.result.peaks, strict=True)
            if one.rank not in (None, 1) and math.isclose(abs(peaks[one.right]), abs(one.r))
        ]

    @property
    def traces_to_disclosure(self) -> int | None:
        """The first number of traces in `ranks` from which every right guess stays best, if any."""
        missed = max((count for count, ranks in self.ranks.items() if ranks.max() > 1), default=0)
        return min((count for count in self.ranks if count > missed), default=None)


def recover_key(
    run: Run, target: Target, model: Model, key: Bytes | None, chosen: Sequence[int] | None
) -> KeyRecovery:
    if not target.keyed:
        raise InputError(f"for CPA, the target {target.name} must take (data, guess)")
    inputs = Inputs(run)
    check_traces(inputs.traces)
    count = count_words(target, inputs.first())
    words = choose_words(chosen, count)
    check_samples(run.samples, min(_MOST_SAMPLES, RESULT_VALUES // len(words)), "a CPA")
    key = _stored_key(inputs) if key is None else key
    right = None if key is None else right_guesses(target, key, count)[0, words]
    if right is not None and right.max() >= target.guesses:
        raise InputError(f"the key holds {right.max()}, but there are {target.guesses} guesses")

    result, ranks = _attack(inputs, target, model, count, words, right)
    guesses = _weigh(result, words, right)
    found, whole = result.best.astype(np.uint8)[None], len(words) == count
    found = target.to_key(found) if whole else found
    # The first round of a cipher with a longer key, or a run with only some plaintext bytes.
    whole &= found.size == (key.size if key is not None else target.key_bytes or found.size)
    verified = key_fits(inputs.first(), target, found) if whole else None

    outcome: KeyOutcome
    if verified or all(one.rank == 1 for one in guesses):
        outcome = "confirmed"
    elif not all(one.significant for one in guesses):
        outcome = "not-significant"
    else:
        outcome = "unconfirmed" if verified is None and right is None else "wrong"
    return KeyRecovery(
        key=found.tobytes().hex(),
        outcome=outcome,
        verified=verified,
        whole=whole,
        guesses=guesses,
        ranks=ranks,
        result=result,
        target=target.name,
        model=name_of(model),
        left_out=inputs.left_out,
        run=run.summary(),
    )


def _stored_key(inputs: Inputs) -> Bytes | None:
    if "key" not in inputs.first():
        return None
    key = inputs.first()["key"][:1]
    if any((batch["key"] != key).any() for batch in inputs.batches()):
        raise InputError(
            f"the key differs between the traces of {inputs.run.path}, and a CPA needs one key"
            + _other_keys(inputs)
        )
    return key


def _other_keys(inputs: Inputs) -> str:
    """The end of that message. It names the traces with another key, if they are few."""
    keys = next(inputs.batches())["key"]
    usual = keys[has_commonest_value(keys)][0]
    count, odd = 0, np.empty(0, np.int64)
    for batch in inputs.batches():
        rows = batch.places()[(batch["key"] != usual).any(axis=1)]
        count, odd = count + len(rows), np.append(odd, rows[: MOST_NAMED - len(odd)])
    if 2 * count >= inputs.traces:
        return "; capture with --recipe cpa"
    return (
        f": {inputs.traces - count:,} of the {inputs.traces:,} traces share one, but not "
        f"{in_stretches(inputs.run.row_numbers[odd])}; leave those out with --traces"
    )


def _attack(
    inputs: Inputs, target: Target, model: Model, count: int, words: list[int], right: Bytes | None
) -> tuple[CPAResult, dict[int, NDArray[np.intp]]]:
    points = {round(inputs.traces / 2 ** (step / 2)) for step in range(_RANK_POINTS)}
    points = set() if right is None else {point for point in points if point >= MIN_TRACES}
    ranks = {point: np.zeros(len(words), np.intp) for point in sorted(points)}
    groups = passes(len(words), 8 * 256 * inputs.run.samples)
    results: list[CPAResult] = []
    with progress("CPA", len(groups) * inputs.traces) as reached:
        for group in groups:
            attack = _Attack(target, model, count, words[group])
            done, before = 0, len(results) * inputs.traces
            for batch in inputs.batches(points, attack.most_rows):
                attack.update(batch)
                done += batch.size
                if done in points or done == inputs.traces:
                    result = attack.correlator.result()
                    if right is not None:
                        ranks[done][group] = result.ranks(right[group])
                reached(before + done)
            results.append(result)
            del attack  # before the next one's sums are made
    joined = (
        np.concatenate([getattr(one, field.name) for one in results])
        for field in fields(CPAResult)[1:]
    )
    return CPAResult(inputs.traces, *joined), ranks


class _Attack:
    """Feeds batches to the accumulator that suits the target."""

    def __init__(self, target: Target, model: Model, count: int, words: list[int]) -> None:
        self._target, self._model, self._words = target, model, words
        self.correlator: CPA | PartitionedCPA | DistanceCPA = CPA()
        self.most_rows = max(1, _MOST_HYPOTHESES // (count * target.guesses))
        """In a batch."""
        if not target.depends_on:
            return
        every_byte = np.arange(256, dtype=np.uint8)[:, None]
        data = {target.depends_on: every_byte.repeat(count, axis=1)}
        if not target.xored_with:
            self.correlator = PartitionedCPA(self._hypotheses(data, 256).transpose(1, 0, 2))
        else:
            known = target.known_bytes(data, 256).T[words]
            values = np.stack([one ^ known for one in self._values(data, 256)], axis=2)
            if not DistanceCPA.suits(values, modelled := leakage(model, every_byte)[:, 0]):
                return
            self.correlator = DistanceCPA(values, modelled)
        self.most_rows = MOST_ROWS

    def update(self, batch: Batch) -> None:
        if isinstance(self.correlator, CPA):
            self.correlator.update(batch.traces(), self._hypotheses(batch, batch.size))
            return
        inputs = batch[str(self._target.depends_on)][:, self._words]
        if isinstance(self.correlator, PartitionedCPA):
            self.correlator.update(batch.traces(), inputs)
        else:
            known = self._target.known_bytes(batch, batch.size)[:, self._words]
            self.correlator.update(batch.traces(), inputs, known)

    def _values(self, data: Any, traces: int) -> Iterator[NDArray[Any]]:
        """Words x traces, for each guess."""
        guesses = np.arange(self._target.guesses, dtype=np.uint8).reshape(-1, 1, 1)
        return (self._target.values(data, traces, guess).T[self._words] for guess in guesses)

    def _hypotheses(self, data: Any, traces: int) -> NDArray[Any]:
        """Traces x words x guesses."""
        return np.array([leakage(self._model, one) for one in self._values(data, traces)]).T


def _weigh(result: CPAResult, words: list[int], right: Bytes | None) -> list[ByteGuess]:
    tests = result.peaks.size * result.best_r.shape[1]
    guesses = []
    for index, (word, best) in enumerate(zip(words, result.best, strict=True)):
        r, rival = float(result.peaks[index, best]), float(result.rival_r[index].max())
        # Student's two-sided p-value for r, as a beta integral that takes r = 1 too.
        p_value = corrected_p(special.betainc(result.traces / 2 - 1, 0.5, 1 - r * r), tests)
        ours, theirs = np.arctanh(np.minimum([abs(r), rival], 1 - 1e-9))
        clear = p_value < PASS_P and (ours - theirs) * math.sqrt(result.traces - 3) >= 1
        sample = int(result.peak_samples[index, best])
        guess = ByteGuess(word, int(best), r, sample, rival, p_value, bool(clear))
        if right is not None:
            guess = replace(guess, right=int(right[index]), rank=int(result.ranks(right)[index]))
        guesses.append(guess)
    return guesses
