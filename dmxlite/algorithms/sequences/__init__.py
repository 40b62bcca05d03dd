"""Microsoft_Sequence_Clustering: clusters that each have a Markov chain."""
