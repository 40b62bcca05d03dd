"""Microsoft_Clustering, which fits a mixture of clusters by EM or by K-means.

A `mixture` is made of factors, such as `histograms`. The `search` starts candidates by `seeding`,
and improves them in `rounds`. Sequence clustering uses all of these, with one more factor.
"""
