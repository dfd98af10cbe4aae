"""Lag rows, least squares, autoregressions, stepwise selection and tests of nested models."""
