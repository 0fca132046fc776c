"""The learned Standard Chinese to Cantonese rules."""
