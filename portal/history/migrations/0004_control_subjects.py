from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('recordings', '0003_lost_bus'),
    ]

    operations = [
        migrations.AddField(
            model_name='replay',
            name='control_subjects',
            field=models.JSONField(db_default=[], default=list),
        ),
        migrations.AddField(
            model_name='replay',
            name='left_out',
            field=models.BigIntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name='replay',
            name='replies_removed',
            field=models.BigIntegerField(db_default=0, default=0),
        ),
    ]
