"""The HTML report. Python gathers its numbers as JSON, and the scripts in `page/` draw them.

Start at `report.py`. A `*_page` or `*_view` function returns the data for one page or one tab.
"""
