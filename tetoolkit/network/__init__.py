"""Causal networks: inferring them, describing their links, and comparing them."""
