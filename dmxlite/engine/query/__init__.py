"""Each thing that a SELECT can be FROM: a prediction join, a model, its content or its cases.

Each gives a `Scope`, which says what names mean, and a `FrameSource`, which gives the rows.
"""
