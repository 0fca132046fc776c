"""Audio to CTC posteriors. This package needs the extra `audio`."""
