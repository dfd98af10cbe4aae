"""Errors, limits, compilation, cancelling, parallel work and provenance."""
