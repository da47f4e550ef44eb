"""CPA of 16 key bytes in memory, against the faster of SCALib and scared."""

import statistics

import numpy as np
import scalib.attacks
import scalib.config
import scared

from fobos.analysis import PartitionedCPA
from fobos.ciphers.aes import SBOX
from fobos.jit import thread_count
from tests.benchmarks.ttest import PAIRS, timed

TRACES, SAMPLES = 100_000, 2_000
SCARED_BATCH = 10_000
WEIGHTS = np.bitwise_count(SBOX)
TABLE = WEIGHTS[np.arange(256)[:, None] ^ np.arange(256)]


def ours(traces, plaintexts):
    attack = PartitionedCPA(TABLE)
    attack.update(traces, plaintexts)
    return np.abs(attack.result().peaks)


def with_scalib(traces, plaintexts):
    with scalib.config.Config(n_threads=thread_count()).activate():
        attack = scalib.attacks.Cpa(256, scalib.attacks.Cpa.Xor)
        attack.fit_u(traces, plaintexts.astype(np.uint16))
        models = np.tile(WEIGHTS.astype(np.float64)[:, None], (16, 1, traces.shape[1]))
        return np.abs(attack.get_correlation(models)).max(axis=2)


def with_scared(traces, plaintexts):
    attack = scared.CPADistinguisher()
    for top in range(0, len(traces), SCARED_BATCH):
        rows = slice(top, top + SCARED_BATCH)
        attack.update(traces[rows], TABLE[plaintexts[rows]])
    return np.abs(attack.compute()).max(axis=2)


def ratios(traces=TRACES, samples=SAMPLES):
    random = np.random.default_rng(1)
    plaintexts = random.integers(0, 256, (traces, 16), np.uint8)
    measured = random.integers(-2000, 2000, (traces, samples), np.int16)
    measured[:, :16] += 200 * WEIGHTS[plaintexts ^ np.arange(16)].astype(np.int16)

    def ratio(peer):
        our_time, our_peaks = timed(ours, measured, plaintexts)
        their_time, their_peaks = timed(peer, measured, plaintexts)
        # SCALib takes the model's deviation from uniform inputs, and we from those that occurred.
        np.testing.assert_allclose(our_peaks, their_peaks, rtol=5 / traces**0.5)
        return their_time / our_time

    peers = with_scalib, with_scared
    for contestant in ours, *peers:  # warms them up
        contestant(measured[:2000], plaintexts[:2000])
    faster = min(peers, key=lambda peer: timed(peer, measured, plaintexts)[0])
    yield "cpa", statistics.median(ratio(faster) for _ in range(PAIRS))
