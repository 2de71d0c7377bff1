"""Everything that touches records and people: readers, windows, alerts, Kafka and the command line."""
