"""How good a model is: error measures, curves and reports."""
