"""Split domain names into words."""
