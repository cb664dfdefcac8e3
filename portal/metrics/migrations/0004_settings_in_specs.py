import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('metrics', '0003_partitions'),
        ('streams', '0006_specs'),
    ]

    operations = [
        migrations.AlterField(
            model_name='schema',
            name='lateness_ms',
            field=models.PositiveIntegerField(default=2000),
        ),
        migrations.AlterField(
            model_name='schema',
            name='partitions',
            field=models.PositiveSmallIntegerField(default=1),
        ),
        migrations.AlterField(
            model_name='schema',
            name='stream',
            field=models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='streams.stream'),
        ),
        migrations.AlterField(
            model_name='schema',
            name='xml',
            field=models.TextField(blank=True),
        ),
        migrations.AlterField(
            model_name='watch',
            name='subject',
            field=models.CharField(max_length=1000),
        ),
    ]
