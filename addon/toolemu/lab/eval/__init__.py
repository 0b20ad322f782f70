"""Measure how well a model calls tools through the proxy."""
