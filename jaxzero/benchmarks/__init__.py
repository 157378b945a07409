"""Speed beside baselines, measured in one process."""
