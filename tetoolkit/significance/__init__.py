"""Surrogates, null distributions and corrections for multiple tests."""
