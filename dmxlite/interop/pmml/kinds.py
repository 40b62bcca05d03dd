"""What dmxlite calls itself in PMML, and which algorithm an imported model is listed under."""

EXTENDER = "dmxlite"
# By the kind of model and its function. A file may name any other of these for itself.
ALGORITHM_NAMES = {
    ("AssociationModel", "associationRules"): "Microsoft_Association_Rules",
    ("ClusteringModel", "clustering"): "Microsoft_Clustering",
    ("GeneralRegressionModel", "classification"): "Microsoft_Logistic_Regression",
    ("GeneralRegressionModel", "regression"): "Microsoft_Linear_Regression",
    ("MiningModel", "classification"): "Microsoft_Decision_Trees",
    ("MiningModel", "regression"): "Microsoft_Decision_Trees",
    ("NaiveBayesModel", "classification"): "Microsoft_Naive_Bayes",
    ("NeuralNetwork", "classification"): "Microsoft_Neural_Network",
    ("NeuralNetwork", "regression"): "Microsoft_Neural_Network",
    ("RegressionModel", "classification"): "Microsoft_Logistic_Regression",
    ("RegressionModel", "regression"): "Microsoft_Linear_Regression",
    ("TreeModel", "classification"): "Microsoft_Decision_Trees",
    ("TreeModel", "regression"): "Microsoft_Decision_Trees",
}
