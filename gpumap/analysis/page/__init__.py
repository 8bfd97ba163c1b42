"""The page of one map: its data, its template and its scripts."""
