"""Microsoft_Time_Series, which forecasts by ARTXP, ARIMA, exponential smoothing and blends.

Training (`fitting`) fills a series' `gaps`, finds its `periods` and `wild_values`, and then fits
`artxp`, `arima` or `smoothing` to it. A forecast (`model`) starts from the repaired `history`, runs
each method forward, blends them, and ends in `finishing`.
"""
