"""Loads on one worker and on two, and models how many one coordinator can serve."""
