"""What lies on disk: prepared data, experiments, checkpoints and results."""
