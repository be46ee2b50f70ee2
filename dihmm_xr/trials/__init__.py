"""Readers, features and simulated animals."""
