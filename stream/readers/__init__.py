"""Bytes to flows: open the source, recognise the layout, split the records, convert the cells."""
