"""From labelled objects to a model."""
