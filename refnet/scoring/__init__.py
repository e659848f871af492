"""The paper's scores and the report page."""
