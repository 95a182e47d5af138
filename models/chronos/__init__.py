"""Chronos-2 on TensorFlow ops. The model is Amazon's, under the Apache 2.0 licence.

Ansari et al., "Chronos-2: From Univariate to Universal Forecasting", 2025 (arXiv:2510.15821).

`weights` and `patches` are quick to import. The other modules load TensorFlow, which takes seconds.
"""
