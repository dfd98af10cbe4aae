"""Methods scored against known links: scores, sweeps and the tables of Zhang 2018."""
