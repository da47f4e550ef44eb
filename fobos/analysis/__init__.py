"""Statistics and power. The accumulators know nothing of files or plots."""

from fobos.analysis.cpa import CPA, CPAResult, PartitionedCPA
from fobos.analysis.targets import Target
from fobos.analysis.ttest import TTest, TTestResult

__all__ = ["CPA", "CPAResult", "PartitionedCPA", "TTest", "TTestResult", "Target"]
