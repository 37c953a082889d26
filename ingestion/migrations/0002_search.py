from django.db import migrations, models

from ingestion.migrations._trigrams import trigram_index


class Migration(migrations.Migration):

    dependencies = [
        ('ingestion', '0001_initial'),
    ]

    operations = [
        migrations.AddField(
            model_name='payment',
            name='searchable',
            field=models.TextField(blank=True, default=''),
        ),
        migrations.AddIndex(
            model_name='payment',
            index=models.Index(condition=models.Q(('uetr', ''), _negated=True), fields=['uetr'], name='payments_by_uetr', opclasses=['text_pattern_ops']),
        ),
        trigram_index('payments_by_text', 'ingestion_payment', 'searchable'),
        trigram_index('files_by_name', 'ingestion_file', 'UPPER(name::text)'),
    ]
