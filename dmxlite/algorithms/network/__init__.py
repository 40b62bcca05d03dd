"""Microsoft_Neural_Network, and Microsoft_Logistic_Regression: the same with no hidden layer.

Cases become `features`, the `forward_pass` turns those into scores, and `outputs` turn scores into
predictions. The weights are fitted by `hidden`, or by `linear` if there is no hidden layer.
"""
