"""Displays in scikit-learn's style. They need matplotlib, which the ``plot`` extra installs."""

from ._margin import MarginDisplay
from ._structural_risk import StructuralRiskDisplay

__all__ = ["MarginDisplay", "StructuralRiskDisplay"]
