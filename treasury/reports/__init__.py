"""Treasury's figures. Each report is a function of a `Question`, and a table."""
