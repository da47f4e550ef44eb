"""Runs different sequences of messages side by side, one in each lane of the simulator."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fobos.ciphers import Bytes
from fobos.cores.description import BUSES, Bus, Core
from fobos.errors import CoreError
from fobos.sim.lanes import LANES
from fobos.sim.simulator import Simulator, Stimulus
from fobos.threads import map_on_threads
from fobos.vectors.protocol import Message
from fobos.vectors.randomness import Randomness
from fobos.vectors.sharing import first_difference, share_inputs
from fobos.vectors.streams import Stream, pack


@dataclass(frozen=True)
class Script:
    name: str
    messages: Sequence[Message]
    """For a single trace."""
    follower: Message | None = None
    """Published test benches stream all messages, and some cores end one only when more come."""


@dataclass(frozen=True)
class Trial:
    """One script as it ran."""

    script: Script
    expected: Stream
    stimulus: Stimulus
    """Repeats it alone, with the same stalls, masks and power-up state."""
    busy_cycles: int
    rdi_words: int
    passed: bool
    followed: bool = False
    """Whether it passed only with its follower."""


def shared_inputs(streams: dict[Bus, Stream], core: Core, index: int) -> tuple[Bytes, Bytes]:
    return share_inputs(streams, core, Randomness(0, range(index, index + 1)))


def try_scripts(
    simulator: Simulator, scripts: Sequence[Script], stalls: bool = False, scrambled: bool = False
) -> list[Trial]:
    block = functools.partial(_try_block, simulator, stalls=stalls, scrambled=scrambled)

    def run(some: Sequence[Script]) -> list[Trial]:
        parts = [some[first : first + LANES] for first in range(0, len(some), LANES)]
        return [trial for trials in map_on_threads(block, parts) for trial in trials]

    trials = run(scripts)
    hung = {
        index: Script(script.name, [*script.messages, script.follower])
        for index, script in enumerate(scripts)
        if script.follower and not trials[index].busy_cycles
    }
    for index, trial in zip(hung, run([*hung.values()]), strict=True):
        if trial.passed:
            trials[index] = replace(trial, followed=True)
    return trials


def run_scripts(
    simulator: Simulator, scripts: Sequence[Script], stalls: bool = False
) -> list[Trial]:
    """Raises unless every output word is right."""
    trials = try_scripts(simulator, scripts, stalls)
    for trial in trials:
        if not trial.passed:
            cause = explain(simulator, trial)
            raise CoreError(f"{simulator.core.name} fails {trial.script.name}: {cause}")
    return trials


def explain(simulator: Simulator, trial: Trial) -> str:
    """What went wrong first."""
    response = simulator.attempt(trial.stimulus)
    cycles = response.moved_at["do"]
    difference = first_difference(trial.expected, response.do, simulator.core.shares)
    if difference and cycles[difference.word] >= 0:
        return f"{difference.text}, in cycle {cycles[difference.word]}"
    if response.stuck:
        last = max(int(moved.max(initial=-1)) for moved in response.moved_at.values())
        owed = trial.expected.describe(int((cycles >= 0).sum()))
        return f"it hangs after cycle {last}, owing {owed}: {'; '.join(response.stuck)}"
    return "it puts more words on do than the API allows"


def _try_block(
    simulator: Simulator, scripts: Sequence[Script], stalls: bool, scrambled: bool
) -> list[Trial]:
    core = simulator.core
    framed = [pack(script.messages, core) for script in scripts]
    lengths = {bus: [streams[bus].words.shape[1] for streams in framed] for bus in BUSES}
    inputs = [shared_inputs(streams, core, lane) for lane, streams in enumerate(framed)]
    pdi, sdi = (_stacked(words) for words in zip(*inputs, strict=True))
    stimulus = Stimulus(pdi, sdi, lengths, 0, stalls=stalls, scrambled=scrambled)
    response = simulator.attempt(stimulus)

    trials = []
    for lane, (script, streams) in enumerate(zip(scripts, framed, strict=True)):
        do, busy = response.do[lane : lane + 1, : lengths["do"][lane]], response.busy_cycles[lane]
        right = first_difference(streams["do"], do, core.shares) is None
        own = {bus: lengths[bus][lane] for bus in BUSES}
        alone = replace(
            stimulus, pdi=inputs[lane][0], sdi=inputs[lane][1], lengths=own, first_lane=lane
        )
        passed = bool(right and busy and not response.surplus[lane])
        rdi_words = int(response.rdi_taken[lane])
        trials.append(Trial(script, streams["do"], alone, int(busy), rdi_words, passed))
    return trials


def _stacked(streams: Sequence[Bytes]) -> Bytes:
    longest = max(words.shape[1] for words in streams)
    stacked = np.zeros((len(streams), longest, streams[0].shape[2]), np.uint8)
    for lane, words in enumerate(streams):
        stacked[lane, : words.shape[1]] = words[0]
    return stacked
