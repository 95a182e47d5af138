"""The pipeline's steps. Calling one runs it at once, with no Prefect server."""
