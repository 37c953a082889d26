"""SQLite drops a table's triggers when it rebuilds the table: run PROTECT again after altering AuditEvent."""

from django.db import migrations

_ABORT = "BEGIN SELECT RAISE(ABORT, 'The audit log is append-only.'); END"

PROTECT = {
    "sqlite": [
        f"CREATE TRIGGER audit_no_update BEFORE UPDATE ON outbox_auditevent {_ABORT}",
        f"CREATE TRIGGER audit_no_delete BEFORE DELETE ON outbox_auditevent {_ABORT}",
        # INSERT OR REPLACE removes a row without firing the delete trigger.
        "CREATE TRIGGER audit_no_replace BEFORE INSERT ON outbox_auditevent "
        f"WHEN EXISTS (SELECT 1 FROM outbox_auditevent WHERE id = NEW.id) {_ABORT}",
    ],
    "postgresql": [
        "CREATE FUNCTION audit_is_append_only() RETURNS trigger LANGUAGE plpgsql AS "
        "$$ BEGIN RAISE 'The audit log is append-only.' USING ERRCODE = 'integrity_constraint_violation'; END $$",
        "CREATE TRIGGER audit_no_change BEFORE UPDATE OR DELETE OR TRUNCATE ON outbox_auditevent "
        "FOR EACH STATEMENT EXECUTE FUNCTION audit_is_append_only()",
    ],
}
UNPROTECT = {
    "sqlite": [f"DROP TRIGGER audit_no_{change}" for change in ("update", "delete", "replace")],
    "postgresql": ["DROP FUNCTION audit_is_append_only CASCADE"],
}


def _run(statements):
    def run(apps, schema_editor):
        for statement in statements[schema_editor.connection.vendor]:
            schema_editor.execute(statement)

    return run


class Migration(migrations.Migration):
    dependencies = [("outbox", "0002_outage")]
    operations = [migrations.RunPython(_run(PROTECT), _run(UNPROTECT))]
