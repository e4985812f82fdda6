"""Holistic active appearance models (Alabort-i-Medina and Zafeiriou, 2014)."""
