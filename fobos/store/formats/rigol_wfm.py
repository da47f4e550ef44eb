"""Rigol's .wfm, whose layout changes with each family of scopes. RigolWFM knows them."""

from pathlib import Path
from typing import Any

import numpy as np

from fobos.errors import InputError
from fobos.optional import importing
from fobos.store.info import Channel
from fobos.store.source import Request, Source, choose_channel, rate_of

_COUPLINGS: dict[str, Any] = {"DC": "dc", "AC": "ac"}


def read(path: Path, request: Request) -> Source:
    with importing("formats", f"reading {path}"):
        import RigolWFM
    found = RigolWFM.Wfm.from_file(str(path))
    channels = [channel for channel in found.channels if channel.volts is not None]
    if not channels:
        raise InputError(f"{path} holds no analog channel")

    def read_channel(index: int) -> Source:
        wave = channels[index]
        if not len(wave.volts) or len(wave.volts) != wave.points:
            raise InputError(f"{path} is cut short: {len(wave.volts):,} of {wave.points:,} points")
        samples, gain = np.asarray(wave.raw), -float(wave.y_scale)
        offset = round(float(wave.volts[0]) - gain * float(samples[0]), 9)
        # For some families the library has only volts, and makes up the codes.
        if not gain or not np.allclose(samples * gain + offset, wave.volts, 0, abs(gain) / 100):
            samples, gain, offset = np.asarray(wave.volts, np.float32), 1.0, 0.0
        channel = Channel(
            volts_per_code=gain, offset_volts=offset, coupling=_COUPLINGS.get(wave.coupling)
        )
        rate = rate_of(wave.seconds_per_point)
        return Source(str(path), [request.spool(path, samples)], [path], channel, rate)

    names = [f"CH{channel.channel_number}" for channel in channels]
    return choose_channel(path, names, request, read_channel)
