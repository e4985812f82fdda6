"""Labelling that gets quicker with every image. `session` is its logic, `server` serves it, and `page/` shows it."""
