"""Detectors. They return findings, and never act."""
