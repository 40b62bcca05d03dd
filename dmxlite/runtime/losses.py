"""The ways in which a statement can lose data. A strict connection refuses each of them."""

from enum import Enum


class Loss(Enum):
    """What a notice says has been lost, and how a script can avoid that.

    Data is lost when a statement does without a column, row or value that it was meant to have.
    What an algorithm chooses to learn from, and what a chart has no room for, are no loss.
    """

    INPUT = (
        "An input that no column of the source is mapped to, or that no training case has.",
        "give the input a column, with AS or ON; NULL will do for one that is unknown",
    )
    FUTURE = (
        "A forecast's known input that has no value for some step.",
        "give each step's value in a prediction join",
    )
    STATE = (
        "A value read as missing because the model has no such state, or no room for it.",
        "correct the value or make it NULL, or train a model that has the state",
    )
    VALUE = (
        "A wild value, or an undeclared mark such as `#N/A`, read as missing.",
        "correct the value or make it NULL, or declare it with the source's MISSING option",
    )
    TARGET = (
        "A target that had several states in the model's last version, and now has one.",
        "check the source; if it is right, DELETE FROM the model first",
    )
    ROW = (
        "A row left out for having no parent or no series, or a key that is null or repeated.",
        "correct the rows, or leave them out in the source's query",
    )
    PRECISION = (
        "A number rounded to fit a database's column, or a prediction capped to fit its type.",
        "round the number in the query, or give the column a wider type",
    )

    def __init__(self, meaning: str, remedy: str) -> None:
        self.meaning = meaning
        self.remedy = remedy
