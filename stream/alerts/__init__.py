"""Graphs to alerts: score the hosts, decide whom to name, follow incidents, and say why."""
