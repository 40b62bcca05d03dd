"""The saved format, which catalog folders and exports share.

A `manifest` lists the objects, and `records` saves each as one or two files. `packing` lays a value
out as a file, using the JSON of `codec` and the names in `classes`. As a file is read, `upgrades`
brings it up to date, and `field_types` and `validation` check it.
"""
