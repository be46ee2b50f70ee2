"""The front door: fitting a study, and reading its results."""
