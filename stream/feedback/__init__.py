"""From alerts to a better model: verdicts, kept windows, the allowlist, model versions and retraining."""
