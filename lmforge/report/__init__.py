"""Measure a finished build, for report.json and report.html."""
