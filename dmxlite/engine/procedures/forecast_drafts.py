"""Writing the forecasting model that SystemSuggestStructure suggests when it is told the time."""

from collections.abc import Iterator

import pyarrow as pa

from dmxlite.cases.schema import Column, ContentType
from dmxlite.catalog.snapshots import Snapshot
from dmxlite.engine.procedures.drafts import (
    column_list,
    definition_of,
    insert_statement,
    model_name,
    part_notices,
    usable_names,
)
from dmxlite.errors import bracket, counted
from dmxlite.syntax import nodes
from dmxlite.validation.backtests import usual_horizon
from dmxlite.validation.profiling.series import SeriesProfile

_ORIGINS = 3


class ForecastDraft:
    """A suggested forecasting model of a table, whose columns `profile` describes."""

    def __init__(
        self, source: nodes.Source, schema: pa.Schema, profile: SeriesProfile, target: int
    ) -> None:
        self._source, self._profile = source, profile
        self._columns = list(zip(usable_names(schema.names), profile.parts, schema, strict=True))
        self._used = {name: part for name, part, _ in self._columns if isinstance(part, Column)}
        self._target = self._columns[target][0]

    def notices(self) -> Iterator[str]:
        """Yield notices of the columns that are left out, and of what was taken for granted."""
        yield from part_notices(self._columns)
        if inputs := [bracket(name) for name, part in self._used.items() if part.is_regressor]:
            yield (
                f"taken to be known in advance: {', '.join(inputs)}; give their future values in "
                "a PREDICTION JOIN, and leave out any that you will not know"
            )
        gaps = f"the series have {counted(self._profile.gap_count, 'gap')}"
        if self._profile.substitute == 0:
            yield f"{gaps} and no zeros, so a gap is taken to mean 0; if not, use 'Previous'"
        elif self._profile.substitute:
            yield f"{gaps}, which take the value before; if they mean 0, substitute 0"

    def statements(self, snapshot: Snapshot) -> list[str]:
        """Write the CREATE, INSERT, CALL and SELECT that make, back-test and use the model."""
        profile, target = self._profile, bracket(self._target)
        model = bracket(model_name(snapshot, self._target, "Forecast"))
        definitions = column_list(
            definition_of(name, part)
            + " REGRESSOR" * part.is_regressor
            + " PREDICT" * (name == self._target)
            for name, part in self._used.items()
        )
        settings = [f"TIME_STEP = '{profile.step}'"] if profile.step else []
        if profile.substitute is not None:
            settings.append(f"MISSING_VALUE_SUBSTITUTION = {profile.substitute!r}")
        using = "Microsoft_Time_Series" + (f" ({', '.join(settings)})" if settings else "")
        keys = (name for name, part in self._used.items() if part.content is ContentType.KEY)
        horizon = usual_horizon(profile.cycles, profile.longest)
        return [
            f"CREATE MINING MODEL {model} {definitions} USING {using};",
            insert_statement(model, self._columns, self._source),
            f"CALL SystemGetForecastAccuracy({model}, {horizon}, {_ORIGINS});",
            f"SELECT FLATTENED {''.join(f'{bracket(key)}, ' for key in keys)}(\n"
            f"    SELECT $TIME, {target},\n"
            f"        PredictQuantile({target}, 0.025) AS [95% from],\n"
            f"        PredictQuantile({target}, 0.975) AS [95% to]\n"
            f"    FROM PredictTimeSeries({target}, {horizon})\n"
            f") AS [Next] FROM {model};",
        ]
