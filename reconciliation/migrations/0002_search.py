import django.db.models.deletion
from django.db import migrations, models

from ingestion.migrations._trigrams import trigram_index


class Migration(migrations.Migration):

    dependencies = [
        ('banks', '0001_initial'),
        ('ingestion', '0002_search'),
        ('reconciliation', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='FormerMovement',
            fields=[
                ('id', models.CharField(max_length=32, primary_key=True, serialize=False)),
            ],
        ),
        migrations.AddField(
            model_name='movement',
            name='searchable',
            field=models.TextField(blank=True, default=''),
        ),
        migrations.AddIndex(
            model_name='movement',
            index=models.Index(condition=models.Q(('uetr', ''), _negated=True), fields=['uetr'], name='movements_by_uetr', opclasses=['text_pattern_ops']),
        ),
        migrations.AddField(
            model_name='formermovement',
            name='entry',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='ingestion.entry'),
        ),
        trigram_index('movements_by_text', 'reconciliation_movement', 'searchable'),
    ]
