"""Learn the landmarks of any object from a few labelled images, then find them in photos and video."""
