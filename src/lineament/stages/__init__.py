"""Stages: each learns one kind of evidence, and applies it to a belief. A family of them has a folder."""
