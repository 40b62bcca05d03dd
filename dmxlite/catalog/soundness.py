"""What is asked of a saved object before anything uses it. A failure is a ValueError."""

from dmxlite.algorithms.model import Model
from dmxlite.cases.sound_arrays import require
from dmxlite.cases.store import CaseStore
from dmxlite.catalog.field_types import well_typed
from dmxlite.catalog.objects import MiningModel, Structure
from dmxlite.catalog.snapshot import CatalogObject
from dmxlite.catalog.sound_cases import check_attributes, check_columns, check_store


def check_definition(defined: CatalogObject) -> None:
    well_typed(defined)
    if isinstance(defined, Structure | MiningModel):
        check_columns(defined.columns)
    if isinstance(defined, MiningModel) and defined.algorithm.is_built_in:
        require(type(defined.parameters) is defined.algorithm.parameters)


def check_content(content: object, defined: CatalogObject) -> None:
    """A structure's cases, or what a model has learnt."""
    if isinstance(defined, Structure) and isinstance(content, CaseStore):
        check_store(content, defined.columns)
    elif isinstance(defined, MiningModel) and isinstance(content, Model):
        check_attributes(content.attributes, defined.columns)
        content.validate()
    else:
        raise ValueError("it holds another kind of object")
