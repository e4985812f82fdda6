"""The parts-based Bayesian active appearance model, with which every fit ends."""
