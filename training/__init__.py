"""Trains and exports the networks that Sightline builds into its binary."""
