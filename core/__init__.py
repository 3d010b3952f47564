"""Models, records and the other types that every layer shares."""
