"""Microsoft_Sequence_Clustering, which finds clusters that each have a Markov chain.

It is `algorithms.clustering` with one more factor, which is in `chains`.
"""
