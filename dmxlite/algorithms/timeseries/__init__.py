"""Microsoft_Time_Series: ARTXP, ARIMA, exponential smoothing and their blends."""
