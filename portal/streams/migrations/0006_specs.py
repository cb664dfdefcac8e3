from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('streams', '0005_control_subjects'),
    ]

    operations = [
        migrations.AlterField(
            model_name='adapter',
            name='direction',
            field=models.CharField(default='input', max_length=8),
        ),
        migrations.AlterField(
            model_name='adapter',
            name='format',
            field=models.CharField(default='json', max_length=16),
        ),
        migrations.AlterField(
            model_name='query',
            name='ccl',
            field=models.TextField(),
        ),
        migrations.AlterField(
            model_name='query',
            name='partitions',
            field=models.PositiveSmallIntegerField(default=1),
        ),
        migrations.AlterField(
            model_name='stream',
            name='keep',
            field=models.CharField(blank=True, max_length=300),
        ),
        migrations.AlterField(
            model_name='stream',
            name='lateness_ms',
            field=models.PositiveIntegerField(default=2000),
        ),
        migrations.AlterField(
            model_name='stream',
            name='time',
            field=models.CharField(default='adapter', max_length=8),
        ),
        migrations.AlterField(
            model_name='stream',
            name='time_column',
            field=models.CharField(blank=True, max_length=128),
        ),
    ]
