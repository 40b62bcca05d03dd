"""Convert SSAS projects and XMLA scripts, which are written in ASSL, to DMX.

`project.py` reads the files, and `script.py` writes the DMX.
"""
