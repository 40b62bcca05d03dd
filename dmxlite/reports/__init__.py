"""The HTML report: numbers gathered here, and drawn by the scripts in `page/`."""
