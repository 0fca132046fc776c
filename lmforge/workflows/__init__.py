"""Whole jobs, each from the files that a user gives to the folder or file that she gets."""
