"""Displays in scikit-learn's style. They need matplotlib, which the ``plot`` extra installs."""

from ._contributions import ContributionDisplay
from ._importances import FeatureImportanceDisplay
from ._intervals import IntervalDisplay
from ._margin import MarginDisplay
from ._structural_risk import StructuralRiskDisplay
from ._threshold import ThresholdDisplay

__all__ = [
    "ContributionDisplay",
    "FeatureImportanceDisplay",
    "IntervalDisplay",
    "MarginDisplay",
    "StructuralRiskDisplay",
    "ThresholdDisplay",
]
