"""JSON over HTTP, under /v1/. `routes.py` lists what can be asked, and `service.py` answers it."""
