"""Statistics and power. The accumulators know nothing of files or plots."""

from fobos.analysis.bivariate import Bivariate, BivariateResult
from fobos.analysis.chi_squared import ChiSquared, ChiSquaredResult
from fobos.analysis.correlation import CPAResult
from fobos.analysis.cpa import CPA, PartitionedCPA
from fobos.analysis.snr import SNR, SNRResult
from fobos.analysis.targets import Target
from fobos.analysis.ttest import TTest, TTestResult

__all__ = [
    "CPA",
    "SNR",
    "Bivariate",
    "BivariateResult",
    "CPAResult",
    "ChiSquared",
    "ChiSquaredResult",
    "PartitionedCPA",
    "SNRResult",
    "TTest",
    "TTestResult",
    "Target",
]
