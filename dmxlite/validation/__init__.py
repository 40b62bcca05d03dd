"""How good a model is: its outcomes on some cases, and the measures and curves that follow.

Cross-validation, importance, tuning, drift and back-tests are here too.
"""
