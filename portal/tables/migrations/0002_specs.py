from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('tables', '0001_tables'),
    ]

    operations = [
        migrations.AlterField(
            model_name='table',
            name='batch_size',
            field=models.PositiveIntegerField(default=5000),
        ),
        migrations.AlterField(
            model_name='table',
            name='check_interval_ms',
            field=models.PositiveIntegerField(default=1000),
        ),
        migrations.AlterField(
            model_name='table',
            name='delete_when',
            field=models.TextField(blank=True),
        ),
        migrations.AlterField(
            model_name='table',
            name='follow_subject',
            field=models.CharField(blank=True, max_length=500),
        ),
        migrations.AlterField(
            model_name='table',
            name='partitions',
            field=models.PositiveSmallIntegerField(default=1),
        ),
        migrations.AlterField(
            model_name='table',
            name='preferred_leader',
            field=models.CharField(blank=True, max_length=200),
        ),
        migrations.AlterField(
            model_name='table',
            name='reconnect_interval_ms',
            field=models.PositiveIntegerField(default=250),
        ),
        migrations.AlterField(
            model_name='table',
            name='replicas',
            field=models.PositiveSmallIntegerField(default=2),
        ),
        migrations.AlterField(
            model_name='table',
            name='share_subject',
            field=models.CharField(blank=True, max_length=500),
        ),
        migrations.AlterField(
            model_name='table',
            name='source_name',
            field=models.CharField(blank=True, max_length=64),
        ),
    ]
