"""Measures of pairs of channels: values, tests, delays, windows and local values."""
