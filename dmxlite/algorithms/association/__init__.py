"""Microsoft_Association_Rules, which finds items that occur together and recommends from them.

Training counts the frequent `itemsets` (`mining`) and splits them into `rules`. A model then
recommends items by `ranking`, and predicts a case-level target by `state_scores`.
"""
