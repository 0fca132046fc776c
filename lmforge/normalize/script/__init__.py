"""Convert text to a locale's script and its usual character variants."""
