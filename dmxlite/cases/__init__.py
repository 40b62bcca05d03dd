"""Turning a source's rows into stored cases, and cases into the blocks that algorithms read.

`schema` declares the columns. `conversion` and `reading` convert a source's values, and `loading`
puts them in a `store`, from which `holdouts` and `splits` set some aside. `fitting` learns a
model's `attributes` from the training cases, and the `encoder` uses those to make `blocks`.
Time series have their own form, in `series`.
"""
