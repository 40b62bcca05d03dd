"""Decision trees: for each target, a tree of conditions with a histogram or a formula in each leaf.

`train` reads the cases once (`binning`, `data`) into `shards`, over which `growth` makes passes.
For each node, `classification` or `regression` sums a histogram (`counting`), from which `splits`
picks the best split (`search`). `assembly` then makes a `tree`, whose probabilities are smoothed by
`inheritance` and whose variances are widened by `spreads`. `walk` predicts with it.
"""
