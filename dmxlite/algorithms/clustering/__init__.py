"""Microsoft_Clustering: mixtures fitted by EM or by K-means."""
