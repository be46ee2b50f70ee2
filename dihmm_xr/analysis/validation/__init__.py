"""Checks of the model: cross-validation, predictive checks and recovery of simulated animals."""
