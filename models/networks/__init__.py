"""Keras networks and their trainer. Only this folder imports TensorFlow."""
