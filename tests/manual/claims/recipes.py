import numpy as np

from tests.support import columns


def check_recipes(_):
    run = columns("run.h5")
    assert len(np.unique(run["inputs/sdi"], axis=0)) == 1
    assert run["inputs/sdi"][0].tobytes().endswith(bytes(range(16)))
