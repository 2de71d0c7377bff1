"""Flows to graphs: cut by time, pair into conversations, describe each host, compare it with its past."""
