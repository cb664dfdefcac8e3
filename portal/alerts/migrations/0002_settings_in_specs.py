from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('alerts', '0001_initial'),
    ]

    operations = [
        migrations.AlterField(
            model_name='mailserver',
            name='security',
            field=models.CharField(default='starttls', max_length=16),
        ),
        migrations.AlterField(
            model_name='mailserver',
            name='sender',
            field=models.CharField(max_length=300, verbose_name='from'),
        ),
        migrations.AlterField(
            model_name='schedule',
            name='days',
            field=models.CharField(blank=True, max_length=100),
        ),
        migrations.AlterField(
            model_name='schedule',
            name='hours',
            field=models.CharField(blank=True, max_length=300),
        ),
        migrations.AlterField(
            model_name='schedule',
            name='time_zone',
            field=models.CharField(default='UTC', max_length=64),
        ),
    ]
