from django.db import migrations


def trigram_index(name, table, expression):
    """PostgreSQL only. SQLite reads the rows instead."""

    def on_postgresql(*statements):
        def run(apps, schema_editor):
            for statement in statements if schema_editor.connection.vendor == "postgresql" else ():
                schema_editor.execute(statement)

        return run

    create = f"CREATE INDEX {name} ON {table} USING gin (({expression}) gin_trgm_ops)"
    return migrations.RunPython(
        on_postgresql("CREATE EXTENSION IF NOT EXISTS pg_trgm", create), on_postgresql(f"DROP INDEX {name}")
    )
