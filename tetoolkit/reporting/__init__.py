"""A network, its evidence and its methods as one page."""
