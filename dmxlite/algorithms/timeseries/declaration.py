"""Declares Microsoft_Time_Series: its parameters, its capabilities and its saved classes."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from dmxlite.algorithms.algorithm import Algorithm, Example
from dmxlite.algorithms.model import Forecaster
from dmxlite.algorithms.parameters import OneOf, Parameters, Real, Whole, parameter
from dmxlite.algorithms.timeseries.holiday_calendars import Countries
from dmxlite.cases.schema import ContentType, ModelColumn, ModelTable, Scalar, spell
from dmxlite.cases.series.roles import check_series_columns
from dmxlite.cases.series.steps import UNITS, Spacing, TimeStep
from dmxlite.errors import BindError
from dmxlite.limits import LARGEST_NUMBER, LONGEST_PERIOD, MOST_PERIOD_HINTS

MOST_ORDER = 8
_A_VALUE = Real(-LARGEST_NUMBER, LARGEST_NUMBER)


class _Periods:
    """The values that PERIODICITY_HINT allows."""

    def read(self, value: Scalar) -> str:
        """Return the hint spelt as `{12, 3}`, with each period whole and given once."""
        words = spell(value).strip().removeprefix("{").removesuffix("}").split(",")
        numbers = [Real(0, LONGEST_PERIOD + 0.5, exclusive=True).read(word) for word in words]
        periods = dict.fromkeys(max(1, math.floor(number + 0.5)) for number in numbers)
        if len(periods.keys() - {1}) > MOST_PERIOD_HINTS:
            raise ValueError
        return "{" + ", ".join(map(str, periods)) + "}"

    def __str__(self) -> str:
        return f"up to {MOST_PERIOD_HINTS} periods of at most {LONGEST_PERIOD}, such as '{{12, 3}}'"


class _Substitute:
    """The values that MISSING_VALUE_SUBSTITUTION allows."""

    def read(self, value: Scalar) -> int | str | float:
        with suppress(ValueError):
            return OneOf(("None", "Previous", "Mean")).read(value)
        return _A_VALUE.read(value)

    def __str__(self) -> str:
        return "'None', 'Previous', 'Mean' or a number"


class _Step:
    """The values that TIME_STEP allows."""

    def read(self, value: Scalar) -> str:
        return str(TimeStep.read(spell(value)))

    def __str__(self) -> str:
        return f"a number, or a count and a unit, such as '1 day': {', '.join(UNITS)}"


@dataclass(frozen=True, kw_only=True)
class TimeSeriesParameters(Parameters):
    """The parameters of Microsoft_Time_Series."""

    forecast_method: str = parameter(
        default="MIXED",
        allowed=OneOf(("ARTXP", "ARIMA", "MIXED", "ENSEMBLE")),
        doc="MIXED and ENSEMBLE blend ARIMA with the methods that back-tests favour. MIXED adds "
        "ARTXP, and ENSEMBLE exponential smoothing and Theta.",
        example="ARIMA",
    )
    prediction_smoothing: float = parameter(
        default=0.5,
        allowed=Real(0, 1),
        doc="Under MIXED, 0 is all ARTXP and 1 all ARIMA; 0.5 is the whole blend.",
    )
    periodicity_hint: str = parameter(
        default="{1}",
        allowed=_Periods(),
        doc="Periods that the series are known to have, in time slices.",
        example="{12}",
    )
    auto_detect_periodicity: float = parameter(
        default=0.6,
        allowed=Real(0, 1),
        doc="Higher accepts weaker cycles as periods; 0 uses only the hints.",
    )
    holidays: str | None = parameter(
        default=None,
        allowed=Countries(),
        doc="The country whose public holidays may have an effect. By default there is none.",
        example="US",
    )
    complexity_penalty: float = parameter(
        default=0.1,
        allowed=Real(0, 1, exclusive=True),
        doc="Higher gives ARTXP fewer splits and regressors.",
        example=0.9,
    )
    minimum_support: float = parameter(
        default=10, allowed=Real(1), doc="Fewest time slices in a leaf of ARTXP, once it splits."
    )
    historic_model_count: int = parameter(
        default=1, allowed=Whole(0), doc="How many historic models answer negative steps."
    )
    historical_model_gap: int = parameter(
        default=10,
        allowed=Whole(1),
        doc="Each historic model is trained on this many time slices fewer than the one before.",
    )
    historic_model_gap: int | None = parameter(
        default=None,
        allowed=Whole(1),
        doc="Another name for HISTORICAL_MODEL_GAP, which it overrides.",
        example=3,
    )
    instability_sensitivity: float = parameter(
        default=1,
        allowed=Real(0, 1),
        doc="ARTXP stops once its deviation passes 10 times the series', divided by this; "
        "0 never stops it.",
    )
    minimum_series_value: float | None = parameter(
        default=None,
        allowed=Real(),
        doc="No forecast is lower. By default it is 0 for a series that was never negative.",
        example=0,
    )
    maximum_series_value: float | None = parameter(
        default=None,
        allowed=Real(),
        doc="No forecast is higher. By default there is no bound.",
        example=500,
    )
    missing_value_substitution: str | float = parameter(
        default="None",
        allowed=_Substitute(),
        doc="What fills a gap: the value before it, the mean of those before it, or a number. "
        "With None, a gap is an error.",
        example="Previous",
    )
    time_step: str | None = parameter(
        default=None,
        allowed=_Step(),
        doc="The time from one slice to the next; by default the data decides. If "
        "MISSING_VALUE_SUBSTITUTION is also 0, every series runs on to the last time of any.",
        example="1 month",
    )
    arima_ar_order: int = parameter(
        default=-1,
        allowed=Whole(-1, MOST_ORDER),
        doc="ARIMA's non-seasonal p; -1 chooses.",
        example=1,
    )
    arima_difference_order: int = parameter(
        default=-1, allowed=Whole(-1, 2), doc="ARIMA's non-seasonal d; -1 chooses.", example=1
    )
    arima_ma_order: int = parameter(
        default=-1,
        allowed=Whole(-1, MOST_ORDER),
        doc="ARIMA's non-seasonal q; -1 chooses.",
        example=1,
    )

    @property
    def hints(self) -> list[int]:
        """The hinted periods that are longer than 1."""
        periods = map(int, self.periodicity_hint.strip("{}").split(","))
        return [period for period in periods if period > 1]

    @property
    def gap(self) -> int:
        """The slices between historic models, under whichever of its two names was set."""
        return self.historic_model_gap or self.historical_model_gap

    @property
    def is_one_given_arima(self) -> bool:
        """Whether the method is ARIMA alone, with all three of its orders set."""
        orders = self.arima_ar_order, self.arima_difference_order, self.arima_ma_order
        return self.forecast_method == "ARIMA" and min(orders) >= 0

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest and highest forecasts allowed, which are infinite if not set."""
        low, high = self.minimum_series_value, self.maximum_series_value
        return -math.inf if low is None else low, math.inf if high is None else high

    @property
    def spacing(self) -> Spacing:
        if self.time_step is None:
            return Spacing()
        return Spacing(TimeStep.read(self.time_step), self.missing_value_substitution == 0)

    def check(self, columns: Sequence[ModelColumn | ModelTable]) -> None:
        check_series_columns(columns)
        if self.bounds[0] > self.bounds[1]:
            raise BindError("MINIMUM_SERIES_VALUE is above MAXIMUM_SERIES_VALUE")


TIME_SERIES = Algorithm(
    name="Microsoft_Time_Series",
    description="Forecasts of numeric series, from their own past and from each other's.",
    parameters=TimeSeriesParameters,
    content_types=frozenset(
        {ContentType.KEY, ContentType.KEY_TIME, ContentType.CONTINUOUS, ContentType.DISCRETE}
    ),
    capabilities=(Forecaster,),
    trainer="dmxlite.algorithms.timeseries.train:train",
    example=Example("DemoSales", "Day, Quantity PREDICT", "PredictTimeSeries(Quantity, 3)"),
)


SAVED_CLASSES = {
    "series.Arima": "arima.Arima",
    "series.Calibration": "calibration.Calibration",
    "series.EffectTerms": "effects.EffectTerms",
    "series.Effects": "effects.Effects",
    "series.Factor": "arima.ArimaFactor",
    "series.Fit": "fitting.SeriesFit",
    "series.Holidays": "holiday_calendars.HolidayCalendar",
    "series.LagRegression": "lag_regression.LagRegression",
    "series.Leaf": "artxp.Leaf",
    "series.Model": "model.SeriesModel",
    "series.Parameters": "declaration.TimeSeriesParameters",
    "series.Pool": "pools.Pool",
    "series.Smoother": "smoothing.Smoother",
    "series.Smoothing": "smoothing.Smoothing",
    "series.Split": "artxp.LagSplit",
    "series.Term": "artxp.LagTerm",
    "series.Widening": "widening.SeriesWidening",
}
