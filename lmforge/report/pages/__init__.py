"""Figures as self-contained web pages."""
