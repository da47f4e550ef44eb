from pathlib import Path

import numpy as np
from scipy import stats

from fobos.ciphers.aes import SBOX
from tests.manual import given
from tests.support import columns

KEY_BYTE = 0x2B


def cpa_arrays(reader, _):
    plaintexts = given.PLAINTEXTS
    table = np.bitwise_count(SBOX[np.arange(256)[:, None] ^ np.arange(256)])
    hypotheses = table[plaintexts[:, 0]]
    traces = given.TRACES[:, :20] + 4.0 * hypotheses[:, [KEY_BYTE]]
    arrays = {"traces": traces, "plaintexts": plaintexts, "table": table, "hypotheses": hypotheses}
    reader.names |= arrays


GIVEN = {"hypotheses": cpa_arrays}


def check_the_t_test(reader):
    run = columns("run.h5")
    classes = (run["traces"][run["labels"] == label].astype(float) for label in (0, 1))
    # The fixed class is constant without noise, and scipy warns of that if it gets the traces.
    summaries = [(one.mean(axis=0), one.std(axis=0, ddof=1), len(one)) for one in classes]
    expected = stats.ttest_ind_from_stats(*summaries[0], *summaries[1], equal_var=False).statistic
    t, busy = reader.names["t"], slice(20, 200)
    np.testing.assert_allclose(t[0, busy], expected[busy])
    assert len(t) == 2 and Path("window.png").exists() and Path("run.html").exists()


def check_cpa(reader):
    for name in "general", "fast":
        assert reader.names[name].result().best[0] == KEY_BYTE


def check_watching_and_browsing(reader):
    assert all(watch.latest.traces == watch.latest.planned for watch in reader.results["watch"])
    [explorer] = (one for one in reader.shown if hasattr(one, "browser"))
    explorer.close()
    reader.names["run"].close()
