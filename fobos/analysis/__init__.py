"""Statistics and power. The accumulators know nothing of files or plots."""

from fobos.analysis.ttest import TTest, TTestResult

__all__ = ["TTest", "TTestResult"]
