"""Anomaly_Detection, which scores how odd a case is.

`inputs.py` puts every input on one scale. `neighbours.py` measures how far a case is from some
training cases, and `pairs.py` how surprising each of its values is beside another. `model.py`
combines those signs into a score, and shares it among the inputs.
"""
