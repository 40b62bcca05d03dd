"""The numbers behind each picture of a model, which procedures list and the report draws.

Nodes and captions come from the content, and arrays from the model's capabilities.
"""
