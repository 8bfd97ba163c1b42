"""The study's page, `report.html`."""
