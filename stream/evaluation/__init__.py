"""`evaluate`: trains the default detector beside baselines, and scores them on data that none has seen."""
