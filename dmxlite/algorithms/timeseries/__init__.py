"""Microsoft_Time_Series, which forecasts by ARTXP, ARIMA, exponential smoothing and blends.

Training (`fitting`) fills a series' `gaps`, takes out its `effects`, and finds its `periods` and
`wild_values`. It fits `artxp`, `arima` or `smoothing` to what is left, and then back-tests the
members of `pools`. A forecast (`model`) starts from the repaired `history`, runs each method
forward, blends them, and ends in `finishing`.
"""
