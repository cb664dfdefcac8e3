from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('dashboards', '0001_initial'),
    ]

    operations = [
        migrations.AlterField(
            model_name='dashboard',
            name='home',
            field=models.BooleanField(default=False),
        ),
        migrations.AlterField(
            model_name='dashboard',
            name='owner',
            field=models.CharField(blank=True, max_length=200),
        ),
        migrations.AlterField(
            model_name='dashboard',
            name='range_seconds',
            field=models.PositiveIntegerField(default=3600),
        ),
    ]
