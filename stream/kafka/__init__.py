"""Runs the stages as services on Kafka: intake, the window agent and the scoring worker."""
