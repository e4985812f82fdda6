"""Bytes on disk: images, video, model files and atomic writes."""
