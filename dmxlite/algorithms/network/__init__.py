"""Microsoft_Neural_Network, and Microsoft_Logistic_Regression: the same with no hidden layer."""
