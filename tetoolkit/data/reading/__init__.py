"""From arrays, tables and labelled objects to a `Recording`."""
