"""Automatic, which tries several learners by cross-validation and blends them.

`train.py` runs the steps. `inputs.py` learns the derivations of `derivations.py` and `words.py`,
which turn each column into derived inputs. `boosting.py` and `networks.py` try learners on those,
fold by fold, and `blending.py` weighs them. `model.py` holds the result.
"""
