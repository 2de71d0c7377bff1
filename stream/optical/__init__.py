"""Optical telemetry: readings to rounds, rounds to device graphs, and flagged devices to located faults."""
