"""Audio files and signal processing, without PyTorch."""
