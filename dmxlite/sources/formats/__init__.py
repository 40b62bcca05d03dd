"""The file formats that queries read and COPY writes.

Every module in this folder is imported when a format is first looked up, so a new format is one
new module that calls `register`. It should import its library inside its reader and its writer.
"""
