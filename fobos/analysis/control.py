"""The proof that a lab bench can see: two classes that must differ."""

from numpy.typing import ArrayLike

from fobos.analysis.ttest import TTest
from fobos.analysis.verdict import OrderVerdict, judge


def judge_control(traces: ArrayLike, labels: ArrayLike) -> OrderVerdict:
    """It holds if the verdict is leakage."""
    test = TTest()
    test.update(traces, labels)
    return judge(1, test.result(), [], None, may_pass=False)
