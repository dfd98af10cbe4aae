"""The default beside its rivals, on random systems and on real recordings."""
