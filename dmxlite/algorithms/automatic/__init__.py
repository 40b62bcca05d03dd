"""Automatic, which tries several learners by cross-validation and blends them.

`train.py` runs the steps. `inputs.py` learns the derivations of `derivations.py` and `words.py`,
which turn each column into derived inputs. `plans.py` chooses the learners, which `boosting.py`
and `networks.py` try on the folds of `candidates.py`. `blending.py` weighs them, and `model.py`
holds those that are kept, as the members of `members.py`.
"""
