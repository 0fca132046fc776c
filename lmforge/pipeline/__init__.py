"""Recipes, build folders, and the engines that run the stages."""
