"""Prediction intervals around a regressor, by conformal prediction."""
