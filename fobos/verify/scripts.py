"""Runs different sequences of operations side by side, one in each lane of the simulator."""

from collections.abc import Sequence

import numpy as np

from fobos.ciphers import Bytes
from fobos.errors import CoreError
from fobos.sim.simulator import Response, Simulator, Stimulus
from fobos.vectors.protocol import Aead, Bus, frame
from fobos.vectors.randomness import Randomness
from fobos.vectors.sharing import check_output, share


def run_scripts(
    simulator: Simulator, scripts: Sequence[tuple[str, Sequence[Aead]]], stalls: bool = False
) -> Response:
    """Each script is a name and operations for a single trace. Every output word is checked."""
    core = simulator.core
    framed = [frame(operations, core.width) for _, operations in scripts]
    buses: tuple[Bus, ...] = ("pdi", "sdi", "do")
    lengths = {bus: [streams[bus].words.shape[1] for streams in framed] for bus in buses}

    def stacked(bus: Bus) -> Bytes:
        words = np.zeros((len(framed), max(lengths[bus]), core.width * core.shares // 8), np.uint8)
        for lane, streams in enumerate(framed):
            masks = Randomness(0, range(lane, lane + 1))
            words[lane, : lengths[bus][lane]] = share(streams[bus], core.shares, masks, bus)[0]
        return words

    response = simulator.run(Stimulus(stacked("pdi"), stacked("sdi"), lengths, 0, stalls=stalls))
    for (name, _), streams, do in zip(scripts, framed, response.do, strict=True):
        expected = streams["do"]
        if fault := check_output(expected, do[None, : expected.words.shape[1]], core.shares):
            raise CoreError(f"{core.name} fails {name}: {fault[1]}")
    return response
