from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('streams', '0004_partitions'),
    ]

    operations = [
        migrations.AddField(
            model_name='adapter',
            name='control_subjects',
            field=models.JSONField(blank=True, db_default=[], default=list),
        ),
    ]
