PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo run test test-postgres lint setup

demo: setup  ## Serve the product with fictional banks and live traffic
	@exec $(BIN)/python manage.py up --demo $(ARGS)

run: setup  ## Serve the product with your own data
	@exec $(BIN)/python manage.py up $(ARGS)

test: setup  ## Run the tests on SQLite, or on DATABASE_URL
	$(BIN)/python -m pytest $(ARGS)

test-postgres: setup  ## Run the tests on a throwaway PostgreSQL
	$(BIN)/python -m reconweb.sandbox.postgres $(BIN)/python -m pytest $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run

setup:
	@$(BIN)/python xsd/fetch.py
